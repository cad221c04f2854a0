"""The map of the pool, similar items, and classes that may be missing."""

from typing import Annotated

from pydantic import Field

from goldloop import atlas
from goldloop.access import Rule, reading, store, writing
from goldloop.api.routing import ProjectPath, Routes, Started, started
from goldloop.values import Input, ItemId, View

route = Routes("atlas")


class SimilarQuery(Input):
    item: ItemId
    count: Annotated[int, Field(ge=1, le=atlas.MAX_SIMILAR)] = 20


class NeighbourList(View):
    similar: list[atlas.Neighbour]


@route("GET", "/projects/<project>/similar", Rule.MANAGE)
def list_similar(path: ProjectPath, query: SimilarQuery) -> NeighbourList:
    """List the items that are most like one, the nearest first. Sealed Test items are left out."""
    with reading() as (session, project):
        found = atlas.neighbours(store(), session, project, query.item, query.count)
        return NeighbourList(similar=found)


@route("POST", "/projects/<project>/map", Rule.MANAGE, 202)
def redraw_map(path: ProjectPath) -> Started:
    """Draw the map again, and look for missing classes, on today's labels."""
    with writing() as (session, project):
        return started(atlas.redraw(session, project))
