"""Labels as they stand, and how each came to be."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import classes, items, labels, reviews
from goldloop.items import ItemView
from goldloop.store.tables import (
    GOLD,
    SILVER,
    Answer,
    Assignment,
    AssignmentState,
    Flag,
    Import,
    Item,
    ItemState,
    Label,
    Project,
    Review,
    User,
)
from goldloop.values import Input, ItemId, View


class LabelView(View):
    item: ItemView
    split: str
    tier: str | None
    accepted: list[Any]
    """The label, or every right one. Empty for an item with none."""
    confidence: float | None
    excluded: bool
    stamp: float


class Event(View):
    kind: Literal["answer", "import", "undo", "skip", "flag", "reply", "review", "exclude"]
    source: str | None
    accepted: list[Any] = Field(default_factory=list)
    note: str = ""
    at: datetime


class History(LabelView):
    events: list[Event]


class HistoryQuery(Input):
    item: ItemId


class LabelsQuery(Input):
    tier: Literal["all", "silver", "gold", "excluded"] = "all"
    count: Annotated[int, Field(ge=1, le=500)] = 50
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The `next` of the page before."""


class Labels(View):
    labels: list[LabelView]
    next: int | None


def _user_names(session: Session) -> dict[int | None, str]:
    return {user.id: user.name for user in session.execute(select(User.id, User.name))}


def source_names(session: Session, project: Project) -> Callable[[Answer], str]:
    """A function that names an answer's source: a person or a file."""
    users = _user_names(session)
    uploads = select(Import.id, Import.file_name).where(Import.project_id == project.id)
    files = {upload.id: upload.file_name for upload in session.execute(uploads)}
    return lambda answer: users[answer.user_id] if answer.user_id else files[answer.import_id]


def _view(project: Project, scheme: classes.Scheme, item: Item, label: Label | None) -> LabelView:
    return LabelView(
        item=items.view(project, item),
        split=item.split,
        tier=label and label.tier,
        accepted=[scheme.render(value) for value in label.accepted] if label else [],
        confidence=label and label.confidence,
        excluded=item.state == ItemState.EXCLUDED,
        stamp=reviews.stamp(label),
    )


def page(session: Session, project: Project, query: LabelsQuery) -> Labels:
    both = select(Item, Label)
    if query.tier == "excluded":
        key, both = Item.id, both.outerjoin(Label)
        both = both.where(Item.project_id == project.id, Item.state == ItemState.EXCLUDED)
    else:
        tiers = {"silver": SILVER, "gold": GOLD, "all": SILVER + GOLD}[query.tier]
        key, both = Label.item_id, both.join(Label)
        both = both.where(Label.project_id == project.id, Label.tier.in_(tiers))
    wanted = both.where(key > query.after, key <= project.last_item_id).order_by(key)
    rows = session.execute(wanted.limit(query.count + 1)).all()
    scheme = classes.scheme(session, project)
    return Labels(
        labels=[_view(project, scheme, item, label) for item, label in rows[: query.count]],
        next=rows[-2][0].id if len(rows) > query.count else None,
    )


def of_item(session: Session, project: Project, key: str) -> History:
    item = items.get(session, project, key)
    scheme = classes.scheme(session, project)
    users, source = _user_names(session), source_names(session, project)
    events: list[Event] = []

    def add(kind: str, who: str | None, at: float, values: list[Any], note: str = "") -> None:
        accepted = [scheme.render(value) for value in values if value is not None]
        events.append(Event(kind=kind, source=who, at=at, accepted=accepted, note=note))

    for answer in labels.answers_of(session, item):
        kind = "import" if answer.import_id else "undo" if answer.value is None else "answer"
        add(kind, source(answer), answer.created_at, [answer.value])
    skipped = (Assignment.item_id == item.id, Assignment.state == AssignmentState.SKIPPED)
    for assignment in session.scalars(select(Assignment).where(*skipped)):
        add("skip", users[assignment.user_id], assignment.expires_at, [])
    for review in session.scalars(select(Review).where(Review.item_id == item.id)):
        kind = "review" if review.accepted else "exclude"
        add(kind, users[review.user_id], review.created_at, review.accepted)
    for flag in session.scalars(select(Flag).where(Flag.item_id == item.id)):
        add("flag", users.get(flag.user_id), flag.created_at, [], flag.note)
        if flag.replied_at and flag.user_id:
            add("reply", users[flag.replier_id], flag.replied_at, [], flag.reply or "")

    current = _view(project, scheme, item, session.get(Label, item.id))
    return History(**current.model_dump(), events=sorted(events, key=lambda event: event.at))
