"""Pairs of classes that the model confuses."""

from flask import Blueprint

pages = Blueprint("boundaries_pages", __name__, url_prefix="/projects/<project>")
