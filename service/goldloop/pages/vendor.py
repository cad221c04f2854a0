"""Scripts that come inside installed packages, served from here so that pages work offline."""

from importlib.util import find_spec
from pathlib import Path

from flask import Blueprint, Response, send_file

from goldloop.errors import NotFound
from goldloop.pages.layout import render, with_inline_styles
from goldloop.people.access import Rule, allow
from goldloop.values import DAY

pages = Blueprint("vendor", __name__)

FILES = {
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
    "swagger.js": ("flask_openapi_swagger", "templates/swagger/js/swagger-ui-bundle.js"),
    "swagger.css": ("flask_openapi_swagger", "templates/swagger/css/swagger-ui.css"),
}


@pages.get("/vendor/<name>")
@allow(Rule.ANYONE)
def file(name: str) -> Response:
    if name in FILES:
        package, path = FILES[name]
        # Found without importing it, which for plotly is slow.
        if (spec := find_spec(package)) and spec.origin:
            return send_file(Path(spec.origin).parent / path, max_age=DAY)
    raise NotFound(f"There is no file named {name!r}.")


@pages.get("/docs")
@allow(Rule.ANYONE)
def docs() -> Response:
    return with_inline_styles(render("docs.html"))
