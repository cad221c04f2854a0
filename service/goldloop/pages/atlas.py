"""The map of the pool, similar items, and classes that may be missing."""

from flask import Blueprint

pages = Blueprint("atlas_pages", __name__, url_prefix="/projects/<project>")
