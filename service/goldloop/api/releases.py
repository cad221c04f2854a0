"""Named releases."""

from flask import Response

from goldloop.api.exports import under_seal
from goldloop.api.packages import model_zip
from goldloop.api.shared import ProjectPath, Routes, Started, started
from goldloop.outputs import comparisons, exports, releases
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.values import AddressName, RowId

route = Routes("releases")


class ReleasePath(ProjectPath):
    release: AddressName


class ComparisonPath(ProjectPath):
    comparison: RowId
    """The id of its job."""


@route("POST", "/projects/<project>/releases", Rule.MANAGE, 202)
def create_release(path: ProjectPath, body: releases.NewRelease) -> Started:
    """Freeze the items, labels, splits, classes and latest model under a name."""
    with writing() as (session, project):
        return started(releases.start(session, project, caller().user.id, body))


@route("GET", "/projects/<project>/releases", Rule.MANAGE)
def list_releases(path: ProjectPath) -> releases.Releases:
    """List the releases, each with its counts, classes and score."""
    with reading() as (session, project):
        return releases.Releases(releases=releases.listed(session, project))


@route("GET", "/projects/<project>/releases/<release>/export", Rule.MANAGE)
def export_release(path: ReleasePath, query: exports.Choice) -> Response:
    """Download a release. One address always gives the same bytes, so Test has to be asked for."""
    with reading() as (session, project):
        release = releases.get(session, project, path.release)
    if query.test is None and not query.split:
        query.test = False
    return under_seal(query, lambda: releases.export(store(), release, query))


@route("GET", "/projects/<project>/releases/<release>/model", Rule.MANAGE)
def download_released_model(path: ReleasePath) -> Response:
    """Download a release's model as a zip, with the class names and card that it then had."""
    with reading() as (session, project):
        package, card = releases.model(
            store(), session, releases.get(session, project, path.release)
        )
    return model_zip(f"{path.project}-{path.release}-model.zip", package, card)


@route("POST", "/projects/<project>/comparisons", Rule.MANAGE, 202)
def compare_releases(path: ProjectPath, body: comparisons.Pair) -> Started:
    """Compare a release with another, or with the present."""
    with writing() as (session, project):
        return started(comparisons.start(session, project, body))


@route("GET", "/projects/<project>/comparisons/<int:comparison>", Rule.MANAGE)
def get_comparison(path: ComparisonPath) -> comparisons.Comparison:
    """Read what a comparison's job found. A sealed Test is only counted."""
    with reading() as (session, project):
        return comparisons.get(store(), session, project, path.comparison)
