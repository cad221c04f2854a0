"""The map of the pool, similar items, and classes that may be missing."""

from typing import Annotated

from pydantic import Field

from goldloop.api.shared import ProjectPath, Routes, Started, started
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.values import Input, ItemId, View
from goldloop.workshop import atlas, bulk, suggestions

route = Routes("atlas")


class SimilarQuery(Input):
    item: ItemId
    count: Annotated[int, Field(ge=1, le=atlas.MAX_SIMILAR)] = 20


class SuggestionPath(ProjectPath):
    suggestion: str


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


@route("GET", "/projects/<project>/map", Rule.MANAGE)
def get_map(path: ProjectPath) -> atlas.Map:
    """Get a sample of the items laid out in two dimensions, with their current labels."""
    with reading() as (session, project):
        return atlas.picture(session, project)


@route("GET", "/projects/<project>/suggested-classes", Rule.MANAGE)
def list_suggested_classes(path: ProjectPath) -> suggestions.Suggestions:
    """List the clusters that may be missing classes or subclasses, as the map last found them."""
    with reading() as (session, project):
        return suggestions.current(session, project)


@route("POST", "/projects/<project>/suggested-classes/<suggestion>", Rule.MANAGE)
def take_suggested_class(path: SuggestionPath, body: suggestions.Step) -> bulk.Acted:
    """Add a suggestion as a class, or have its items reviewed or labelled."""
    with writing() as (session, project):
        return suggestions.take(store(), session, project, caller().user.id, path.suggestion, body)
