"""Keyword and pattern rules. Each is a source, judged like any other."""

import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs, stats
from goldloop.crowd import matching, sources
from goldloop.errors import Conflict
from goldloop.pool import items, modalities
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.store.states import HUMAN, ItemState, Origin, Split
from goldloop.store.tables import Item, Job, Label, Project, Source
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import class_id
from goldloop.values import Input, Name, Note, View

MAX_RULES = 200
# A preview reads so many unlabelled items, and so many labelled ones, or what it can in its time.
PREVIEW_ITEMS = 2_000
PREVIEW_SECONDS = 1.0
EXAMPLES = 10

# From what `Item.text` holds to the rule's answer, or None where it has none.
Answerer = Callable[[str], Value | None]


class Definition(Input):
    label: Name
    """The class that a match gives the item, or for spans the words that match."""
    keywords: Annotated[list[Name], Field(max_length=200)] = Field(default_factory=list)
    pattern: Note | None = None
    """A regular expression in RE2's syntax."""
    ignore_case: bool = True

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.keywords) == bool(self.pattern):
            raise ValueError("give either keywords or a pattern")
        return self


class NewRule(Definition):
    name: Name | None = None


class Example(View):
    item: ItemView
    label: Any


class Preview(View):
    sampled: int
    """Unlabelled items that were read, at random."""
    matched: int
    examples: list[Example]
    agreement: stats.Estimate | None
    """Of the labelled items that it matches, the share where the label bears it out."""


def _stored(session: Session, project: Project, given: Definition) -> dict[str, Any]:
    if project.modality == "image":
        raise Conflict("A rule reads text, and this project's items are images.")
    found = class_id(given.label, classes.scheme(session, project).ids)
    return given.model_dump(include=set(Definition.model_fields)) | {"label": found}


def definition(scheme: classes.Scheme, stored: dict[str, Any]) -> Definition:
    return Definition(**stored | {"label": scheme.names[stored["label"]]})


def answerer(project: Project, stored: dict[str, Any]) -> Answerer:
    find = matching.matcher(
        stored["keywords"], stored["pattern"], ignore_case=stored["ignore_case"]
    )
    task, show = TASKS[project.task], modalities.SHOW[project.modality]

    def answer(text: str) -> Value | None:
        found = find(show(project.name, text)["text"])
        return task.without_overlaps((stored["label"], *each) for each in found) if found else None

    return answer


def borne_out(scheme: classes.Scheme, value: Value, accepted: Sequence[Value]) -> bool:
    said, *right = (set(TASKS[scheme.task].marks(scheme.complete(it))) for it in (value, *accepted))
    return any(said <= each for each in right)


def preview(session: Session, project: Project, given: Definition) -> Preview:
    answer = answerer(project, _stored(session, project, given))
    scheme = classes.scheme(session, project)
    pool = (items.published(project), Item.split == Split.TRAIN)
    sampled, matches = 0, []
    deadline = time.monotonic() + PREVIEW_SECONDS
    for state in (ItemState.FREE, ItemState.QUEUED):
        free = select(Item.id, Item.text).where(*pool, Item.state == state).order_by(Item.rank)
        for item_id, text in session.execute(free.limit(PREVIEW_ITEMS - sampled)).all():
            if time.monotonic() < deadline:
                sampled += 1
                matches += [(item_id, value)] if (value := answer(text)) is not None else []

    labelled = select(Item.text, Label.accepted).join(Label)
    labelled = labelled.where(*pool, Item.state == ItemState.LABELLED)
    labelled = labelled.where(Label.origin.in_(HUMAN))
    deadline = time.monotonic() + PREVIEW_SECONDS
    checks = [
        borne_out(scheme, value, accepted)
        for text, accepted in session.execute(labelled.limit(PREVIEW_ITEMS)).all()
        if time.monotonic() < deadline and (value := answer(text)) is not None
    ]
    examples = [
        Example(item=items.view(project, session.get_one(Item, each)), label=scheme.render(value))
        for each, value in matches[:EXAMPLES]
    ]
    agreement = stats.wilson(sum(checks), len(checks)) if checks else None
    return Preview(sampled=sampled, matched=len(matches), examples=examples, agreement=agreement)


def add(session: Session, project: Project, new: NewRule) -> Job:
    answerer(project, stored := _stored(session, project, new))
    if twin := next((each for each in in_use(session, project) if each.rule == stored), None):
        raise Conflict(f"The rule {twin.name!r} does just that already.")
    if len(in_use(session, project)) >= MAX_RULES:
        raise Conflict(f"A project can have {MAX_RULES} rules. Withdraw one first.")
    name = new.name or f"{new.pattern or ', '.join(new.keywords)}"[:60] + f" → {new.label}"
    sources.add(session, project, Origin.RULE, name, rule=stored)
    return _submit(session, project)


def in_use(session: Session, project: Project) -> list[Source]:
    return [each for each in sources.of(session, project) if each.rule and not each.set_aside]


def keep_up(session: Session, project: Project) -> None:
    """Have the rules read the items that have come since they last ran."""
    if any(each.last_item_id < project.last_item_id for each in in_use(session, project)):
        _submit(session, project)


def _submit(session: Session, project: Project) -> Job:
    return jobs.ensure(session, project, jobs.Kind.RULES, "Apply the rules")
