"""Training an encoder, and the trial that it must win to join the frozen model."""
