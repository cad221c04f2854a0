"""A project's classes, and how they change."""
