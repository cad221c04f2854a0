"""What the money bought and what more would buy, for people and for their programs."""
