"""The round job, and the items and labels that any job fits a model on."""
