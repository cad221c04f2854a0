"""The HTTP API. A route loads, authorises and delegates; the rules live in the other packages."""

from goldloop.api import (
    admin,
    archives,
    atlas,
    automation,
    boundaries,
    checks,
    explore,
    exports,
    figures,
    hard_cases,
    imports,
    labelling,
    packages,
    people,
    projects,
    releases,
    review,
    serving,
    streams,
    taxonomy,
    team,
    webhooks,
)

BLUEPRINTS = [
    module.route.blueprint
    for module in (
        *(projects, labelling, review, people, admin, team, automation, figures, webhooks),
        *(explore, atlas, taxonomy, checks, boundaries, hard_cases),
        *(imports, exports, releases, archives, serving, packages, streams),
    )
]
