"""Findings, C-scores and the learnability test."""
