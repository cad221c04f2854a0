"""Pruning files, erasing items and deleting projects."""
