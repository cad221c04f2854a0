"""The pages. They read through the same rules as the API, and write only through the API."""

from flask import Flask, Response


def register(app: Flask) -> None:
    """Add the pages to the application."""


def problem(message: str, status: int) -> Response:
    """The page for a refusal or failure."""
    return Response(message, status, mimetype="text/plain")
