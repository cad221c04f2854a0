"""The import job, in two passes over a file."""
