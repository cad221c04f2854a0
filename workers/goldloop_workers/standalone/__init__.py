"""What `simulate`, `check` and `consensus` share, since they work on files with no server."""
