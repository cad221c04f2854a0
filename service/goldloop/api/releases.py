"""Named releases, and whole projects as archives."""

from goldloop.api.routing import Routes

route = Routes("releases")
