"""Grid labelling: a page of items that the model gives one answer, confirmed in one stroke."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from goldloop.crowd import sources
from goldloop.errors import Conflict, NotFound, Refusal
from goldloop.labelling import answers, assignments, budget, choosing, labels
from goldloop.labelling.answers import Milliseconds
from goldloop.labelling.assignments import AssignmentView, WorkState
from goldloop.models import rounds
from goldloop.pool import items, modalities
from goldloop.scheme import classes
from goldloop.store.states import AssignmentState, Errand, ItemState, Role
from goldloop.store.tables import Assignment, Item, Project, Round
from goldloop.tasks import TASKS, Value
from goldloop.values import Input, RowId, View
from goldloop.words import phrase

MAX_PAGE = 100
NOTHING_YET = phrase("The model has nothing to put here now. Label items one by one.")

Ids = Annotated[list[RowId], Field(max_length=MAX_PAGE)]


class PageRequest(Input):
    count: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 24
    label: str | list[str] | None = None
    """One of the `choices`. If left out, the one that the model most needs."""


class Choice(View):
    label: Any
    count: int


class Page(View):
    label: Any
    assignments: list[AssignmentView]
    choices: list[Choice]
    state: WorkState
    message: str
    version: int


class Confirmation(Input):
    confirmed: Ids = Field(default_factory=list)
    rejected: Ids = Field(default_factory=list)
    milliseconds: Milliseconds | None = None
    """How long the page was on screen."""


class Undo(Input):
    assignments: Ids


def lease(
    session: Session, project: Project, user_id: int, role: Role, request: PageRequest
) -> Page:
    if not (TASKS[project.task].GRID and modalities.fits_grid(project.modality)):
        raise Conflict(phrase("Grid labelling is for classes of images and short texts."))
    assignments.expire(session, project)
    person = sources.person(session, project, user_id)
    stop = assignments.held_up(session, project, person, role)
    if not stop and choosing.pilot_waits(session, project, person):
        stop = WorkState.WAITING, phrase("Some items wait for you one by one first.")
    if stop:
        state, message = stop
        return Page(
            label=None,
            assignments=[],
            choices=[],
            state=state,
            message=message,
            version=project.version,
        )
    assignments.give_back_all(session, project, user_id, Assignment.errand == Errand.GRID)
    scheme = classes.scheme(session, project)
    groups = _groups(session, project, scheme)
    wanted = None if request.label is None else scheme.parse(request.label, "")
    value, ids = next((group for group in groups if wanted in (None, group[0])), (wanted, []))
    count = assignments.allowance(session, project, person, request.count)
    chosen = session.scalars(select(Item).where(Item.id.in_(ids[:count])))
    errands = [(item, Errand.GRID) for item in chosen]
    opened = assignments.open_all(session, project, person, role, errands)
    for assignment, _ in opened:
        assignment.shown = [value]
    session.flush()
    rounds.keep_up(session, project)
    state, message = WorkState.READY, ""
    if not (opened or (count and budget.answers_left(project))):
        state, message = assignments.why_no_work(session, project, person)
    elif not opened:
        state, message = WorkState.WAITING, NOTHING_YET
    return Page(
        label=scheme.render(value),
        assignments=[assignments.view(project, scheme, *each) for each in opened],
        choices=[Choice(label=scheme.render(each), count=len(ids)) for each, ids in groups],
        state=state,
        message=message,
        version=project.version,
    )


def _groups(
    session: Session, project: Project, scheme: classes.Scheme
) -> list[tuple[Value, list[int]]]:
    """What is still free of the latest groups. Those with most queued items come first."""
    mine = select(Round.groups).where(Round.project_id == project.id, Round.groups.is_not(None))
    stored = session.scalar(mine.order_by(Round.number.desc()).limit(1)) or []
    listed = Item.id.in_(chain.from_iterable(ids for _, ids in stored))
    # What an engineer queued by hand, at a negative rank, would lose its place on a page.
    states = dict(session.execute(select(Item.id, Item.state).where(listed, Item.rank >= 0)).all())
    free = (ItemState.FREE, ItemState.QUEUED)
    groups = [
        (scheme.complete(value), left)
        for value, ids in stored
        if (left := [each for each in ids if states.get(each) in free])
    ]

    def need(group: tuple[Value, list[int]]) -> tuple[int, int]:
        return sum(states[each] == ItemState.QUEUED for each in group[1]), len(group[1])

    return sorted(groups, key=need, reverse=True)


def confirm(session: Session, project: Project, user_id: int, given: Confirmation) -> None:
    if not set(given.confirmed).isdisjoint(given.rejected):
        raise Refusal("An assignment cannot be both confirmed and rejected.")
    shown = max(len(given.confirmed) + len(given.rejected), 1)
    each = given.milliseconds and given.milliseconds // shown
    person = sources.person(session, project, user_id)
    for assignment, item in _page(session, project, user_id, given.confirmed):
        assert assignment.shown
        if assignment.state != AssignmentState.ANSWERED:
            # Test items are never shown with a prediction, so their share goes out one by one.
            project.test_credit += project.test_share
        earlier = labels.answers_of(session, item)
        answers.keep(session, project, person, assignment, item, earlier, assignment.shown[0], each)
    for assignment, item in _page(session, project, user_id, given.rejected):
        if assignment.state == AssignmentState.ANSWERED:
            answers.undo(session, project, assignment.id)
        if assignment.state == AssignmentState.OPEN:
            assignments.give_back(session, project, assignment, AssignmentState.EXPIRED)
        if item.state in (ItemState.FREE, ItemState.QUEUED):
            # The model is wrong about it, which makes it well worth an answer.
            items.move(item, ItemState.RETURNED)
            item.suggestions = None
    rounds.keep_up(session, project)


def undo(session: Session, project: Project, user_id: int, given: Undo) -> None:
    for assignment, item in _page(session, project, user_id, given.assignments):
        if assignment.state == AssignmentState.ANSWERED:
            answers.undo(session, project, assignment.id)
        elif item.state == ItemState.RETURNED:
            assignments.reopen(project, assignment, item)


def _mine(project: Project, user_id: int) -> Select[Assignment, Item]:
    mine = (Assignment.project_id == project.id, Assignment.user_id == user_id)
    return select(Assignment, Item).join(Item).where(*mine, Assignment.errand == Errand.GRID)


def _page(
    session: Session, project: Project, user_id: int, ids: Sequence[int]
) -> list[tuple[Assignment, Item]]:
    rows = session.execute(_mine(project, user_id).where(Assignment.id.in_(ids))).all()
    if len(rows) < len(set(ids)):
        raise NotFound(phrase("Some of these assignments are not from a grid page of yours."))
    return [(assignment, item) for assignment, item in rows]
