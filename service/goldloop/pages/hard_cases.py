"""Items that are generated from labelled ones."""

from flask import Blueprint

pages = Blueprint("hard_cases_pages", __name__, url_prefix="/projects/<project>")
