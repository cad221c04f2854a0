"""Keeping a server: its processes, log, backups and pruning."""
