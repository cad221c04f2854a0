"""What a row's fields mean, whatever file they came from."""
