"""What the checks found, and how hard each item is."""

from flask import Blueprint

pages = Blueprint("checks_pages", __name__, url_prefix="/projects/<project>")
