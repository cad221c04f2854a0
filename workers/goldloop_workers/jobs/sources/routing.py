"""Routing in the service: who can be asked at what price, and the orders that follow."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session

from goldloop import projects
from goldloop.crowd import sources
from goldloop.crowd.records import Record
from goldloop.labelling import budget, orders
from goldloop.scheme import classes
from goldloop.store.states import SILVER, AssignmentState, Role
from goldloop.store.tables import Assignment, Label, Member, Order, Project, Source
from goldloop.tasks import TASKS
from goldloop.values import HOUR
from goldloop_workers.jobs.running import Run
from goldloop_workers.jobs.sources.hearing import Hearing
from goldloop_workers.learning.crowd import Judgement, Skill, Votes, routing
from goldloop_workers.learning.crowd.teamwork import team_of
from goldloop_workers.learning.crowd.votes import Floats
from goldloop_workers.learning.model import Guesses

# What someone who is paid by the hour is expected to take, until their speed is known.
USUAL_SECONDS = 10.0


def _prices(session: Session, project: Project, units: float) -> dict[int, float]:
    """By source id, what an item of the usual length costs from each person who can be asked."""
    prices = {}
    for person in (each for each in sources.askable(session, project) if each.id):
        if person.hourly_price is None:
            prices[person.id] = units * budget.answer_price(project, person)
        else:
            seconds = (person.record or {}).get("seconds") or USUAL_SECONDS
            prices[person.id] = person.hourly_price * seconds / HOUR
    return prices


def _usual_units(project: Project, texts: Sequence[str] | None) -> float:
    task = TASKS[project.task]
    return (
        float(np.mean(list(map(task.units, texts)))) if texts and project.price_per != "item" else 1
    )


def _skill(person: Source, scheme: classes.Scheme) -> Skill | None:
    if not person.record:
        return None
    record = Record(**person.record)
    places: Mapping[int | str, int] = dict(scheme.places.items())
    by_class = {places[each]: estimate for each, estimate in record.by_class if each in places}
    same: dict[str, Any] = {name: getattr(record, name) for name in Skill.__dataclass_fields__}
    same.update(by_class=by_class, confusions=[])
    return Skill(**same)


def first_askers(
    run: Run, scheme: classes.Scheme, texts: Sequence[str], guesses: Guesses | None, seed: int
) -> list[int | None]:
    """For each of a round's picks, the id of the source to ask; None where it is all the same."""
    with run.read() as (session, project):
        is_routed = orders.routed(session, project)
        prices = _prices(session, project, _usual_units(project, texts)) if is_routed else {}
        skills = [_skill(session.get_one(Source, each), scheme) for each in prices]
    if not (prices and texts):
        return [None] * len(texts)
    # Those with a record come first, since a place beyond the skills stands for a newcomer.
    ids = [
        each for each, skill in sorted(zip(prices, skills, strict=True), key=lambda it: not it[1])
    ]
    by_place = {place: prices[each] for place, each in enumerate(ids)}
    team = team_of(scheme.task, by_place, list(filter(None, skills)), len(scheme.classes))
    askers = routing.first_askers(
        scheme.task, len(texts), guesses, team, np.random.default_rng(seed)
    )
    return [ids[place] for place in askers.tolist()]


def follow_up(run: Run, hearing: Hearing, judgement: Judgement, worth: Floats) -> set[int]:
    """Order the second opinions that pay, and return the places of the items where reviews do."""
    places = {each.id: place for place, each in enumerate(hearing.sources)}
    with run.read() as (session, project):
        units = _usual_units(project, hearing.texts)
        prices = {places[s]: p for s, p in _prices(session, project, units).items() if s in places}
        reviewers = (Member.project_id == project.id, Member.role == Role.REVIEWER)
        reviewed = session.scalar(select(Member.user_id).where(*reviewers).limit(1))
        out = set(session.scalars(_out(project)))
        most = projects.batch_size(session, project)
    task, votes = project.task, hearing.votes
    review_price = project.review_price * units if reviewed else None
    team = team_of(task, prices, judgement.skills, len(hearing.scheme.classes), review_price)
    idle = np.array([each.item_id not in out for each in hearing.known])
    # Whoever confirmed an item on a grid has answered it.
    votes = Votes(votes.items, votes.sources % len(hearing.sources), votes.values)
    wanted = routing.follow_ups(task, judgement.chances, worth * idle, votes, team, most)
    asked = {
        hearing.known[item].item_id: hearing.sources[source].id
        for item, source in wanted
        if source is not None
    }
    with run.write() as (session, project, _):
        mine = Order.project_id == project.id
        session.execute(delete(Order).where(mine, Order.route.is_not(None)))
        # People went on working meanwhile.
        stamps = {each.item_id: each.updated_at for each in hearing.known if each.item_id in asked}
        silver = select(Label).where(Label.item_id.in_(asked), Label.tier.in_(SILVER))
        still = {
            each.item_id
            for each in session.scalars(silver)
            if each.updated_at == stamps[each.item_id]
        }
        still -= {
            *session.scalars(_out(project)),
            *session.scalars(select(Order.item_id).where(mine)),
        }
        session.add_all(
            Order(
                item_id=item, project_id=project.id, wanted=1, route=route, rank=time.time() + rank
            )
            for rank, (item, route) in enumerate(asked.items())
            if item in still and orders.routed(session, project)
        )
    return {item for item, source in wanted if source is None}


def _out(project: Project) -> Select[int]:
    leased = (Assignment.project_id == project.id, Assignment.state == AssignmentState.OPEN)
    return select(Assignment.item_id).where(*leased)
