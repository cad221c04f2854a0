"""The checks on files, with no server."""
