"""What is true: the rules, storage, HTTP API, client and command line."""
