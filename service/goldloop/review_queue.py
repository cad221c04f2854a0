"""What a reviewer should look at next."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session

from goldloop import classes, history, items, labels, reviews
from goldloop.items import ItemView
from goldloop.reviews import Chosen
from goldloop.store.tables import SILVER, Answer, Flag, Item, ItemState, Label, Project, Tier, User
from goldloop.values import Input, View

Lane = Literal[Chosen.TEST, Chosen.FLAG, Chosen.DOUBT]
# A test item in one of these states holds up the score, so a reviewer may label it.
UNANSWERED = (ItemState.FLAGGED, ItemState.RETURNED)


class QueueQuery(Input):
    count: Annotated[int, Field(ge=1, le=reviews.MAX_DECISIONS)] = 20
    lane: Literal["all", "test", "flag", "doubt"] = "all"


class Opinion(View):
    source: str
    label: Any


class Question(View):
    source: str | None
    """Null when the item is here because people skipped it."""
    note: str


class Case(View):
    item: ItemView
    chosen: Chosen
    reason: str
    label: Any
    tier: str | None
    guess: Any
    """The model's answer, from a fit that left this item out. Never given for a test item."""
    answers: list[Opinion]
    flags: list[Question]
    stamp: float


class Waiting(View):
    test: int
    flag: int
    doubt: int


class ReviewQueue(View):
    cases: list[Case]
    waiting: Waiting


def _lanes(project: Project) -> dict[Lane, Select[int]]:
    return {
        Chosen.FLAG: select(Flag.item_id)
        .where(Flag.project_id == project.id, Flag.open)
        .group_by(Flag.item_id)
        .order_by(func.min(Flag.id)),
        # The test sample is reviewed in its one random order: doubt would bias the score.
        Chosen.TEST: select(Item.id)
        .outerjoin(Label)
        .where(items.scored(project), or_(Label.tier.in_(SILVER), Item.state.in_(UNANSWERED)))
        .order_by(Item.position),
        Chosen.DOUBT: select(Label.item_id)
        .where(Label.project_id == project.id, Label.doubt.is_not(None))
        # The sum keeps the planner on the index that is in order of doubt.
        .where(Label.item_id + 0 <= project.last_item_id)
        .order_by(Label.doubt.desc(), Label.item_id.desc()),
    }


def waiting(session: Session, project: Project) -> Waiting:
    return Waiting.model_validate(
        {
            lane: session.scalar(select(func.count()).select_from(ids.order_by(None).subquery()))
            for lane, ids in _lanes(project).items()
        }
    )


def next_cases(session: Session, project: Project, query: QueueQuery) -> ReviewQueue:
    """The lanes take turns, so neither a long test sample nor many doubts hold up the others."""
    heads = [
        [(item_id, lane) for item_id in session.scalars(ids.limit(query.count))]
        for lane, ids in _lanes(project).items()
        if query.lane in ("all", lane)
    ]
    order: dict[int, Chosen] = {}
    for item_id, lane in filter(None, chain.from_iterable(zip_longest(*heads))):
        if len(order) < query.count:
            order.setdefault(item_id, lane)
    return ReviewQueue(cases=_cases(session, project, order), waiting=waiting(session, project))


def _cases(session: Session, project: Project, order: dict[int, Chosen]) -> list[Case]:
    scheme = classes.scheme(session, project)
    source = history.source_names(session, project)
    rows = session.execute(select(Item, Label).outerjoin(Label).where(Item.id.in_(order)))
    found: dict[int, tuple[Item, Label | None]] = {item.id: (item, label) for item, label in rows}
    answers = labels.standing(
        session.scalars(select(Answer).where(Answer.item_id.in_(order)).order_by(Answer.id))
    )
    questions = defaultdict(list)
    for item_id, name, note in session.execute(
        select(Flag.item_id, User.name, Flag.note)
        .outerjoin(User, User.id == Flag.user_id)
        .where(Flag.item_id.in_(order), Flag.open)
        .order_by(Flag.id)
    ):
        questions[item_id].append(Question(source=name, note=note))

    def case(item: Item, label: Label | None) -> Case:
        return Case(
            item=items.view(project, item),
            chosen=order[item.id],
            reason=_reason(order[item.id], label, questions[item.id]),
            label=label and scheme.render(label.accepted[0]),
            tier=label and label.tier,
            guess=label and scheme.render(label.guess),
            answers=[
                Opinion(source=source(each), label=scheme.render(each.value))
                for each in answers[item.id]
            ],
            flags=questions[item.id],
            stamp=reviews.stamp(label),
        )

    return [case(*found[item_id]) for item_id in order]


def _reason(chosen: Chosen, label: Label | None, questions: Sequence[Question]) -> str:
    if questions:
        return "Flagged" if any(each.source for each in questions) else "Skipped"
    if label is None or chosen == Chosen.TEST:
        return "Next in the test sample"
    if label.tier == Tier.SILVER_AMBIGUOUS:
        return "The answers disagree"
    if label.guess is None:
        return "Not yet checked by the model"
    return "The model agrees" if label.guess in label.accepted else "The model disagrees"
