"""Production items, and their drift."""

from goldloop.api.routing import Routes

route = Routes("streams")
