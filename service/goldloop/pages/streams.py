"""Production items, and their drift."""

from flask import Blueprint

pages = Blueprint("streams_pages", __name__, url_prefix="/projects/<project>")
