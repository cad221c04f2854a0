"""Editing and changing the classes."""

from flask import Blueprint

pages = Blueprint("taxonomy_pages", __name__, url_prefix="/projects/<project>")
