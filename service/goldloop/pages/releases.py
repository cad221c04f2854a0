"""Named releases, and whole projects as archives."""

from flask import Blueprint

pages = Blueprint("releases_pages", __name__, url_prefix="/projects/<project>")
