"""Predictions, and models to take away."""

from goldloop.api.routing import Routes

route = Routes("models")
