"""The annotator's routes."""

from typing import Annotated

from flask import Response
from pydantic import BaseModel, Field

from goldloop import projects
from goldloop.api.shared import Done, ProjectPath, Routes
from goldloop.errors import NotFound
from goldloop.formats.files.pictures import picture_type
from goldloop.labelling import answers, assignments, desk, flags, grid
from goldloop.languages import translate, translate_note
from goldloop.people.access import Rule, caller, reading, store, writing
from goldloop.pool import modalities
from goldloop.values import RowId, View

route = Routes("labelling")


class AssignmentPath(BaseModel):
    assignment: int


class ReplyPath(ProjectPath):
    reply: RowId


class ImagePath(ProjectPath):
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class ImageQuery(BaseModel):
    thumbnail: bool = False


class Recent(View):
    decisions: list[answers.Decision]


class Replies(View):
    replies: list[flags.Reply]


def _visit(wish: assignments.Ask | answers.Given) -> assignments.Work | None:
    return desk.visit(store(), caller().project_id, wish)


@route("GET", "/projects/<project>/guide", Rule.MEMBER)
def get_guide(path: ProjectPath) -> projects.Guide:
    """Read the classes, their definitions and the guidelines."""
    with reading() as (session, project):
        return projects.guide(session, project)


@route("POST", "/projects/<project>/assignments", Rule.LABEL)
def take_assignments(path: ProjectPath, body: assignments.WorkRequest) -> assignments.Work:
    """Lease the next items."""
    work = _visit(assignments.Ask(caller().user.id, caller().role, body))
    assert work
    work.message = translate(work.message)
    return work


@route("PUT", "/assignments/<int:assignment>/answer", Rule.LABEL)
def put_answer(path: AssignmentPath, body: answers.NewAnswer) -> Done:
    """Answer, or change your answer. A repeat changes nothing."""
    _visit(answers.Given(caller().user.id, path.assignment, body))
    return Done()


@route("DELETE", "/assignments/<int:assignment>/answer", Rule.LABEL)
def undo_answer(path: AssignmentPath) -> Done:
    """Withdraw your answer, and hold the assignment again."""
    with writing() as (session, project):
        answers.undo(session, project, path.assignment)
    return Done()


@route("PUT", "/assignments/<int:assignment>/skip", Rule.LABEL)
def skip_assignment(path: AssignmentPath) -> Done:
    """Pass the item on to someone else. You can still answer it later."""
    with writing() as (session, project):
        flags.skip(session, project, path.assignment)
    return Done()


@route("PUT", "/assignments/<int:assignment>/flag", Rule.LABEL)
def flag_assignment(path: AssignmentPath, body: flags.NewFlag) -> Done:
    """Send the item to a reviewer with a note."""
    with writing() as (session, project):
        flags.flag(session, project, path.assignment, body)
    return Done()


@route("POST", "/projects/<project>/grid", Rule.LABEL)
def take_grid(path: ProjectPath, body: grid.PageRequest) -> grid.Page:
    """Lease a page of items that the model gives one answer, in place of any page you hold."""
    with writing(synced=False) as (session, project):
        page = grid.lease(session, project, caller().user.id, caller().role, body)
    page.message = translate(page.message)
    return page


@route("PUT", "/projects/<project>/grid", Rule.LABEL)
def confirm_grid(path: ProjectPath, body: grid.Confirmation) -> Done:
    """Confirm a page. Rejected items cost nothing, and go out next one by one."""
    with writing() as (session, project):
        grid.confirm(session, project, caller().user.id, body)
    return Done()


@route("POST", "/projects/<project>/grid/undo", Rule.LABEL)
def undo_grid(path: ProjectPath, body: grid.Undo) -> Done:
    """Withdraw a page's answers, and hold it again."""
    with writing() as (session, project):
        grid.undo(session, project, caller().user.id, body)
    return Done()


@route("GET", "/projects/<project>/images/<digest>", Rule.LABEL)
def get_image(path: ImagePath, query: ImageQuery) -> Response:
    """Download an item's image, upright."""
    stored = modalities.picture_path(caller().project_id, path.digest, thumbnail=query.thumbnail)
    if not store().files.exists(stored):
        raise NotFound("This project has no such image.")
    data = store().files.read(stored)
    headers = {"Cache-Control": "private, max-age=86400, immutable"}
    return Response(data, mimetype=picture_type(data), headers=headers)


@route("GET", "/projects/<project>/recent", Rule.LABEL)
def list_recent(path: ProjectPath) -> Recent:
    """List your latest answers and skips."""
    with reading() as (session, project):
        return Recent(decisions=answers.recent(session, project, caller().user.id))


@route("GET", "/projects/<project>/replies", Rule.LABEL)
def list_replies(path: ProjectPath) -> Replies:
    """List the unread replies to your flags."""
    with reading() as (session, project):
        replies = flags.unread_replies(session, project, caller().user.id)
    for each in replies:
        each.reply = translate_note(each.reply)
    return Replies(replies=replies)


@route("PUT", "/projects/<project>/replies/<int:reply>/read", Rule.LABEL)
def read_reply(path: ReplyPath) -> Done:
    """Mark a reply as read."""
    with writing() as (session, project):
        flags.mark_read(session, project, caller().user.id, path.reply)
    return Done()
