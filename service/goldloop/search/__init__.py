"""The index that answers searches and filters: immutable arrays, kept true by triggers."""
