"""The map of the pool, similar items, and classes that may be missing."""

from goldloop.api.routing import Routes

route = Routes("atlas")
