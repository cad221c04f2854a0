"""The map of a pool: short vectors, their layout, clusters and telling words."""
