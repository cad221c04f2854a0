"""Pairs of classes that the model confuses."""

from goldloop.api.routing import Routes

route = Routes("boundaries")
