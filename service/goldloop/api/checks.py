"""What the checks found, and how hard each item is."""

from goldloop.api.routing import Routes

route = Routes("checks")
