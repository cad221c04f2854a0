"""A round's model as files to take away."""

from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Annotated

from flask import Response
from pydantic import Field

from goldloop.api.shared import ProjectPath, Routes, Started, attachment, started
from goldloop.errors import Conflict
from goldloop.formats.exported import rewound
from goldloop.models import packages
from goldloop.models.model_cards import Card
from goldloop.people.access import Rule, reading, store, writing
from goldloop.values import Input

route = Routes("packages")


class Which(Input):
    round: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    """The latest if left out."""


@route("POST", "/projects/<project>/model/package", Rule.MANAGE, 202)
def package_model(path: ProjectPath, body: Which) -> Started:
    """Make a round's model ready to download. The job's result names the `round`."""
    with writing() as (session, project):
        return started(packages.start(session, project, body.round))


@route("GET", "/projects/<project>/model/package", Rule.MANAGE)
def download_model(path: ProjectPath, query: Which) -> Response:
    """Download a packaged model as a zip of its folder, with its card."""
    with reading() as (session, project):
        played = packages.find_round(session, project, query.round)
        if (package := packages.kept(store(), played)) is None:
            raise Conflict(
                f"The model of round {played.number} is not packaged yet. "
                "POST to this address first, and wait for the job."
            )
        card = packages.card(session, project, played, package.refit)
    return model_zip(f"{card.project}-round-{card.round}.zip", package, card)


def model_zip(name: str, package: packages.Kept, card: Card) -> Response:
    with ExitStack() as stack:
        archive = stack.enter_context(TemporaryFile(dir=store().settings.home))
        packages.write_zip(store(), package, card, archive)
        size = archive.tell()
        reply = attachment(name, rewound(archive), "application/zip")
        reply.content_length = size
        reply.call_on_close(stack.pop_all().close)
    return reply
