"""The HTTP API. A route loads, authorises and delegates; the rules live in the noun modules."""

from goldloop.api import automation, figures, labelling, people, projects, review, team

BLUEPRINTS = [
    module.route.blueprint
    for module in (projects, labelling, review, people, team, automation, figures)
]
