"""Predictions, and models to take away."""

from flask import Blueprint

pages = Blueprint("models_pages", __name__, url_prefix="/projects/<project>")
