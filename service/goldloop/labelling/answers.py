"""What an annotator does with an assignment: answer, change the answer, or undo it."""

import time
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, StrictInt
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.crowd import sources
from goldloop.crowd.sources import People
from goldloop.errors import Conflict
from goldloop.labelling import assignments, budget, flags, labels, orders, slots
from goldloop.labelling.slots import Slots
from goldloop.pool import items
from goldloop.pool.items import ItemView
from goldloop.scheme import classes, recalls
from goldloop.store.states import AssignmentState, Errand, ItemState
from goldloop.store.tables import Answer, Assignment, Item, Project, Source
from goldloop.tasks import TASKS, Value
from goldloop.values import Input, Name, View
from goldloop.words import phrase

RECENT = 20
# Of the assignment in the enclosing query.
_LATEST = (
    select(Answer.value)
    .where(Answer.item_id == Assignment.item_id, Answer.assignment_id == Assignment.id)
    .order_by(Answer.id.desc())
    .limit(1)
)
LATEST = _LATEST.scalar_subquery()


Milliseconds = Annotated[int, Field(ge=0, le=2**31)]


class Span(BaseModel):
    """Offsets count code points, and the end is exclusive."""

    start: StrictInt
    end: StrictInt
    label: str


class Verdict(Input):
    """An answer, in the field that the project's task uses."""

    label: str | None = None
    labels: list[str] | None = None
    spans: list[Span] | None = None
    slots: Annotated[list[Name], Field(max_length=100)] | None = None
    """Those of the class's slots that are set. If left out, the answer says nothing of them."""

    def given(self, scheme: classes.Scheme) -> Any:
        field = TASKS[scheme.task].FIELD
        return self.model_dump(include={field})[field]


class NewAnswer(Verdict):
    milliseconds: Milliseconds | None = None
    """How long the item was on screen."""


class Decision(View):
    """One of a person's own recent assignments. It has no label if they skipped it."""

    id: int
    item: ItemView
    label: Any
    slots: Slots


class Given(NamedTuple):
    user_id: int
    assignment_id: int
    answer: NewAnswer


def submit(session: Session, project: Project, people: People, given: Sequence[Given]) -> None:
    scheme = classes.scheme(session, project)
    held = assignments.get_all(session, [each.assignment_id for each in given])
    earlier = labels.answers_by_item(session, [item.id for _, item in held.values()])
    for user_id, assignment_id, new in given:
        assignment, item = held[assignment_id]
        value = scheme.parse_late(new.given(scheme), item.text)
        # A slot may have been taken from the class since the page was drawn.
        known = scheme.lineage.known_at(assignment.created_at, (), project.version)
        said = (slots.within if known < project.version else slots.parse)(
            scheme, [value], new.slots
        )
        if (before := earlier.pop(item.id, None)) is None:
            before = labels.answers_of(session, item)
        person, time_taken = people[user_id], new.milliseconds
        keep(session, project, person, assignment, item, before, value, time_taken, said)


def keep(
    session: Session,
    project: Project,
    person: Source,
    assignment: Assignment,
    item: Item,
    earlier: Sequence[Answer],
    value: Value,
    milliseconds: int | None,
    said: Slots = None,
) -> None:
    """Keep an answer, however late. The first is charged, and a repeat changes nothing."""
    own = [each for each in earlier if each.assignment_id == assignment.id]
    if own and (own[-1].value, own[-1].slots) == (value, said):
        return
    if flags.told_the_answer(session, assignment, item):
        raise Conflict(phrase("A reviewer has settled this item since you flagged it."))
    if assignment.state == AssignmentState.SKIPPED and item.state != ItemState.LABELLED:
        flags.withdraw_skips(session, item)
    payable = assignment.state == AssignmentState.OPEN or sources.quota_left(session, person, 1)
    with session.no_autoflush:
        budget.release(project, assignment)
        # By person, not assignment: someone whose lease ran out may be handed the item again.
        if not any(each.source_id == person.id for each in earlier):
            if payable:
                budget.pay_answer(session, project, person, assignment, item, milliseconds)
            orders.follow(session, project, assignment, item, earlier)
        assignment.state = AssignmentState.ANSWERED
        answer = _append(session, project, person, assignment, value, milliseconds)
        answer.slots = said
        labels.derive(session, project, item, [*earlier, answer])
    recalls.catch_late(session, project, item, answer)


def undo(session: Session, project: Project, assignment_id: int) -> None:
    """Withdraw an answer. The assignment is open again, and its next answer is free."""
    assignment, item = assignments.get(session, assignment_id)
    if assignment.state == AssignmentState.OPEN:
        return
    if assignment.state != AssignmentState.ANSWERED:
        raise Conflict(phrase("This assignment has no answer to undo."))
    assignment.state = AssignmentState.OPEN
    assignment.expires_at = time.time() + project.lease_seconds
    person = sources.person(session, project, assignment.user_id)
    _append(session, project, person, assignment, None, None)
    labels.derive(session, project, item, labels.answers_of(session, item))


def _append(
    session: Session,
    project: Project,
    person: Source,
    assignment: Assignment,
    value: Value,
    milliseconds: int | None,
) -> Answer:
    scheme = classes.scheme(session, project)
    named = () if value is None else scheme.named(value)
    answer = Answer(
        project_id=project.id,
        item_id=assignment.item_id,
        source_id=person.id,
        assignment_id=assignment.id,
        value=value,
        shown=assignment.shown,
        grid=assignment.errand == Errand.GRID,
        version=scheme.lineage.known_at(assignment.created_at, named, project.version),
        milliseconds=milliseconds,
    )
    session.add(answer)
    return answer


def recent(session: Session, project: Project, user_id: int) -> list[Decision]:
    """Newest first."""
    rows = session.execute(
        select(
            Assignment.id, Item, LATEST, _LATEST.with_only_columns(Answer.slots).scalar_subquery()
        )
        .join(Item)
        .where(Assignment.project_id == project.id, Assignment.user_id == user_id)
        .where(Assignment.state.in_([AssignmentState.ANSWERED, AssignmentState.SKIPPED]))
        .order_by(Assignment.id.desc())
        .limit(RECENT)
    )
    scheme = classes.scheme(session, project)
    return [
        Decision(id=id_, item=items.view(project, item), label=scheme.render(value), slots=said)
        for id_, item, value, said in rows
    ]
