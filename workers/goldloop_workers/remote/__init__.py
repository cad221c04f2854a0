"""Encoding and fine-tuning on a machine that has no database and no store."""
