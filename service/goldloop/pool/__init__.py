"""A project's items: how they come in, and where each belongs."""
