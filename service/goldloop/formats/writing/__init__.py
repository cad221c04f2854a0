"""A module for each format of an export. `formats.writers` lists them."""
