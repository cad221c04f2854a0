"""The Flask application and its server, and how a command reaches them."""
