"""Judging and routing the sources, and adding the answers of rules and models."""
