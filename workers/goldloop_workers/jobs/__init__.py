"""Job bodies. Each loads its work by id, calls `learning`, and writes the result."""
