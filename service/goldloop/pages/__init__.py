"""The pages. They read through the same rules as the API, and write only through the API."""

from flask import Response
from flask_openapi import OpenAPI

from goldloop import languages
from goldloop.pages import (
    admin,
    atlas,
    boundaries,
    checks,
    entry,
    explore,
    figures,
    filters,
    hard_cases,
    home,
    models,
    project,
    releases,
    taxonomy,
    team,
    vendor,
)
from goldloop.pages.layout import render


def register(app: OpenAPI) -> None:
    """Add the pages to the application."""
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    languages.install(app.jinja_env)
    app.jinja_env.filters.update(filters.FILTERS)
    workshop = (explore, atlas, taxonomy, checks, boundaries, hard_cases)
    for module in (
        entry,
        admin,
        home,
        project,
        figures,
        team,
        vendor,
        releases,
        models,
        *workshop,
    ):
        app.register_blueprint(module.pages)
    app.register_api(figures.route.blueprint)


def problem(message: str, status: int) -> Response:
    """The page for a refusal or failure."""
    if status == 401:
        return entry.ask_to_sign_in()
    # Engineers' refusals have no translation, and a page is in one language.
    known = languages.catalogue(languages.preferred()).recognise(message)
    english = not known and languages.preferred() != languages.ENGLISH
    return render("problem.html", status, english=english, message=message, code=status)
