"""Indexing and mapping the items, and changing or adding many at once."""
