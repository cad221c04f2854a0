"""What the tests and benchmarks share: private servers, and small made-up data."""
