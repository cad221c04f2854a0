"""Arrays in, arrays out: encoders, heads and strategies, with no database."""
