"""Every source's record beside its terms and cost, and changing a person's terms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session, undefer

from goldloop.crowd import pilots, records, rules, sources
from goldloop.crowd.records import Confusion, Record, Worry
from goldloop.errors import NotFound, Refusal
from goldloop.labelling import assignments, orders
from goldloop.people import accounts, members
from goldloop.scheme import classes
from goldloop.stats import Estimate
from goldloop.store.states import SILVER, ItemState, Origin, Role, Split
from goldloop.store.tables import Answer, Charge, Item, Job, Label, Member, Project, Source, User
from goldloop.tasks import TASKS
from goldloop.values import Input, Money, View, from_micros, to_micros

PRICES = ("answer_price", "hourly_price", "review_price")


class Terms(Input):
    """Fields that are left out stay as they are. A null price is the project's."""

    answer_price: Money | None = None
    hourly_price: Money | None = None
    """For each active hour of answering, in place of a price for each answer."""
    review_price: Money | None = None
    quota: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """The most items that they get."""
    paused: bool = False
    set_aside: bool = False
    """Their answers count for nothing, and they get no work, until this is false again."""
    practise_again: bool = False


class SourceView(View):
    id: int | None
    """Null for a member who has not started."""
    name: str
    origin: Origin
    set_aside: bool = False
    answers: int = 0
    record: Record | None = None
    worries: list[Worry] = Field(default_factory=list)
    unsettled: bool = False
    """Not flagged, but more reviews or opinions may yet show them to be far below the others."""
    rule: rules.Definition | None = None

    role: str | None = None
    paused: bool = False
    answer_price: int | float | None = None
    hourly_price: int | float | None = None
    review_price: int | float | None = None
    quota: int | None = None
    spent: int | float = 0
    """On their answers."""
    cost_per_correct: float | None = None
    practice: tuple[int, int, int] | None = None
    """Items that they got right, have done, and have to do in all."""


class Team(View):
    sources: list[SourceView]
    agreement: Estimate | None
    """Between people who answered the same items."""
    agreement_metric: str
    routing: bool
    pilot: pilots.Pilot


class Stake(NamedTuple):
    """Of the items outside Test that a source has answered."""

    silver: int
    wrong: int  # As many of those as their confidence leads one to expect.
    unlabelled: int


def report(session: Session, project: Project) -> Team:
    mine = Source.project_id == project.id
    rows = session.scalars(select(Source).where(mine).options(undefer(Source.record))).all()
    roles = {each.name: each.role for each in members.listed(session, project)}
    counted = select(Answer.source_id, func.count(Answer.item_id.distinct()))
    counted = counted.where(Answer.source_id.in_(each.id for each in rows))
    answers = Counter(dict(session.execute(counted.group_by(Answer.source_id)).all()))
    paid = select(Charge.user_id, func.sum(Charge.amount)).group_by(Charge.user_id)
    paid = paid.where(Charge.project_id == project.id, Charge.assignment_id.is_not(None))
    spent: Counter[int | None] = Counter(
        {user: int(total) for user, total in session.execute(paid)}
    )

    scheme = classes.scheme(session, project)
    views = [_view(scheme, each, answers[each.id], spent[each.user_id]) for each in rows]
    people = [each for each in views if each.origin == Origin.PERSON]
    for each in people:
        each.role = roles.pop(each.name, None)
        if each.record:
            others = _others(people, each)
            each.worries = records.worries(each.record, others)
            each.unsettled = not each.worries and records.unsettled(each.record, others)
    views += [
        SourceView(id=None, name=name, origin=Origin.PERSON, role=role)
        for name, role in roles.items()
        if role != Role.VIEWER
    ]
    shown = [each for each in views if each.answers or each.role or each.rule]
    return Team(
        sources=sorted(shown, key=lambda each: (list(Origin).index(each.origin), each.name)),
        agreement=project.team_agreement,
        agreement_metric=TASKS[project.task].AGREEMENT,
        routing=orders.routed(session, project),
        pilot=pilots.view(session, project),
    )


def _others(people: Sequence[SourceView], person: SourceView) -> list[Record]:
    return [it.record for it in people if it.record and not it.set_aside and it is not person]


def flagged(session: Session, project: Project) -> list[SourceView]:
    """The people with a worry whom nobody has stopped. It is quicker than the whole report."""
    judged = select(Source).where(Source.project_id == project.id, Source.origin == Origin.PERSON)
    rows = session.scalars(judged.order_by(Source.name).options(undefer(Source.record)))
    scheme = classes.scheme(session, project)
    people = [_view(scheme, each, 0, 0) for each in rows]
    for each in people:
        if each.record and not (each.paused or each.set_aside):
            each.worries = records.worries(each.record, _others(people, each))
    return [each for each in people if each.worries]


def stake(session: Session, source_id: int) -> Stake:
    theirs = select(Answer.item_id).where(Answer.source_id == source_id, Answer.value.is_not(None))
    silver = Label.tier.in_(SILVER)
    found = session.execute(
        select(func.count().filter(silver), func.sum(1 - Label.confidence).filter(silver))
        .add_columns(func.count().filter(Label.tier.is_(None), Item.state != ItemState.EXCLUDED))
        .select_from(Item)
        .outerjoin(Label)
        .where(Item.id.in_(theirs), Item.split != Split.TEST)
    ).one()
    return Stake(found[0], round(found[1] or 0), found[2])


def _view(scheme: classes.Scheme, source: Source, answers: int, spent: int) -> SourceView:
    record = _named(Record(**source.record), scheme.names) if source.record else None
    correct = answers * record.merit if record and source.user_id else 0
    prices = {name: getattr(source, name) for name in PRICES}
    tried = (sum(source.practised), len(source.practised), len(source.practice or ()))
    return SourceView(
        **{name: getattr(source, name) for name in ("id", "name", "origin", "set_aside")},
        **{name: price if price is None else from_micros(price) for name, price in prices.items()},
        answers=answers,
        record=record,
        rule=source.rule and rules.definition(scheme, source.rule),
        paused=source.paused,
        quota=source.quota,
        spent=from_micros(spent),
        cost_per_correct=from_micros(spent) / correct if correct else None,
        practice=tried if source.practice else None,
    )


def _named(record: Record, names: Mapping[Any, str]) -> Record:
    """A class that is gone is left out, until the sources have been judged again."""
    record.by_class = [(names[each], found) for each, found in record.by_class if each in names]
    record.confusions = [
        Confusion(true=names.get(each.true), given=names.get(each.given), count=each.count)
        for each in record.confusions
        if all(side is None or side in names for side in (each.true, each.given))
    ]
    return record


def change(session: Session, project: Project, name: str, terms: Terms) -> Job | None:
    """Returns the job that brings the labels in line, if answers are set aside or brought back."""
    user = accounts.find(session, name)
    if user is None or not _belongs(session, project, user):
        raise NotFound(f"{name!r} is not a member of this project.")
    if terms.answer_price is not None and terms.hourly_price is not None:
        raise Refusal("A person is paid by the answer or by the hour. Give one of the two prices.")
    person = sources.person(session, project, user.id)
    if terms.answer_price is not None or terms.hourly_price is not None:
        person.answer_price = person.hourly_price = None
    for field in terms.model_fields_set & {*PRICES, "quota", "paused"}:
        value = getattr(terms, field)
        setattr(person, field, to_micros(value) if field in PRICES and value is not None else value)
    if terms.practise_again:
        person.practice, person.practised, person.paused = None, [], False
    job = None
    if "set_aside" in terms.model_fields_set and terms.set_aside != person.set_aside:
        job = sources.set_aside(session, project, person, terms.set_aside)
    if person.paused or person.set_aside:
        assignments.give_back_all(session, project, user.id)
    orders.drop_unwanted(session, project)
    return job


def withdraw(session: Session, project: Project, source_id: int, aside: bool) -> Job:
    """Set any source's answers aside, or bring them back."""
    source = sources.get(session, project, source_id)
    if aside and source.user_id:
        assignments.give_back_all(session, project, source.user_id)
    return sources.set_aside(session, project, source, aside)


def _belongs(session: Session, project: Project, user: User) -> bool:
    worked = select(Source.id).where(Source.project_id == project.id, Source.user_id == user.id)
    return bool(user.admin or session.get(Member, (project.id, user.id)) or session.scalar(worked))
