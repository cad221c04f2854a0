"""Learning from the records of a table."""
