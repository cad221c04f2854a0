"""Pairs of classes that the model confuses."""

from goldloop.api.shared import ProjectPath, Routes, Started, started
from goldloop.people.access import Rule, reading, writing
from goldloop.workshop import boundaries

route = Routes("boundaries")


@route("GET", "/projects/<project>/boundaries", Rule.MANAGE)
def list_boundaries(path: ProjectPath, query: boundaries.Query) -> boundaries.Boundaries:
    """Rank pairs of classes by how often the model takes one for the other, outside Test."""
    with reading() as (session, project):
        return boundaries.ranked(session, project, query)


@route("POST", "/projects/<project>/boundaries", Rule.MANAGE, 202)
def probe_boundary(path: ProjectPath, body: boundaries.Probe) -> Started:
    """Queue items from both sides of a boundary, or make a Challenge set of them."""
    with writing() as (session, project):
        return started(boundaries.probe(session, project, body))
