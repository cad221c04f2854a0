"""The pages. They read through the same rules as the API, and write only through the API."""

from flask import Flask, Response

from goldloop.pages import entry, filters, home, project, vendor
from goldloop.pages.layout import render


def register(app: Flask) -> None:
    """Add the pages to the application."""
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(filters.FILTERS)
    for module in (entry, home, project, vendor):
        app.register_blueprint(module.pages)


def problem(message: str, status: int) -> Response:
    """The page for a refusal or failure."""
    if status == 401:
        return entry.ask_to_sign_in()
    return render("problem.html", status, message=message, code=status)
