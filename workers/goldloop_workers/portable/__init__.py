"""A model that predicts by itself, and the files that it travels in. No database."""
