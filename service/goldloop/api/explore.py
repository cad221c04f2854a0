"""Finding items, and acting on many at once."""

from goldloop.api.routing import Routes

route = Routes("explore")
