"""Editing and changing the classes."""

from goldloop.api.routing import Routes

route = Routes("taxonomy")
