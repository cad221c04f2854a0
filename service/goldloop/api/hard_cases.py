"""Items that are generated from labelled ones."""

from goldloop.api.routing import Routes

route = Routes("hard_cases")
