"""Rounds, and their models as folders, predictions and streams."""
