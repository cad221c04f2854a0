"""Webhooks: what each is for, and the events that are due to it.

Events are read off a project's state, so no request spends time on them and a crash loses none.
"""

import json
import secrets
import time
from base64 import b64encode
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field, HttpUrl
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from goldloop.dashboard import targets
from goldloop.errors import Conflict, NotFound
from goldloop.labelling import budget, review_queue
from goldloop.models import rounds
from goldloop.store.tables import Delivery, Project, Review, Round, Webhook
from goldloop.values import Input, View, from_micros

MOST_WEBHOOKS = 20
LOW_BUDGET = 0.1
# Reviewers are called again only after they have worked, and then paused for so long.
REVIEW_QUIET_SECONDS = 900
SHOWN_DELIVERIES = 10


class Event(StrEnum):
    ROUND_FINISHED = "round_finished"
    REVIEW_WAITING = "review_waiting"
    BUDGET_LOW = "budget_low"
    TARGET_REACHED = "target_reached"


class NewWebhook(Input):
    url: HttpUrl
    events: Annotated[list[Event], Field(min_length=1)] = Field(default=list(Event))


class DeliveryView(View):
    event: Event
    attempts: int
    delivered: bool
    retrying: bool
    error: str | None
    created_at: datetime


class WebhookView(View):
    id: int
    url: str
    events: list[Event]
    deliveries: list[DeliveryView]
    secret: str | None = None
    """Signs its deliveries. It is shown only when the webhook is made."""


def add(session: Session, project: Project, new: NewWebhook) -> WebhookView:
    if len(of(session, project)) >= MOST_WEBHOOKS:
        raise Conflict(f"A project can have {MOST_WEBHOOKS} webhooks.")
    last = select(func.max(Round.number)).where(Round.project_id == project.id)
    hook = Webhook(
        project_id=project.id,
        url=str(new.url),
        events=sorted(set(new.events)),
        secret=f"whsec_{b64encode(secrets.token_bytes(32)).decode()}",
        last_round=session.scalar(last) or 0,
    )
    session.add(hook)
    session.flush()
    return view(session, hook).model_copy(update={"secret": hook.secret})


def of(session: Session, project: Project) -> list[Webhook]:
    return list(
        session.scalars(select(Webhook).filter_by(project_id=project.id).order_by(Webhook.id))
    )


def view(session: Session, hook: Webhook) -> WebhookView:
    latest = select(Delivery).filter_by(webhook_id=hook.id).order_by(Delivery.id.desc())
    deliveries = [
        DeliveryView(
            **{name: getattr(each, name) for name in ("event", "attempts", "error", "created_at")},
            delivered=each.due_at is None and each.error is None,
            retrying=each.due_at is not None,
        )
        for each in session.scalars(latest.limit(SHOWN_DELIVERIES))
    ]
    return WebhookView(id=hook.id, url=hook.url, events=hook.events, deliveries=deliveries)


def remove(session: Session, project: Project, webhook_id: int) -> None:
    if (hook := session.get(Webhook, webhook_id)) is None or hook.project_id != project.id:
        raise NotFound(f"This project has no webhook {webhook_id}.")
    session.execute(delete(Delivery).filter_by(webhook_id=hook.id))
    session.delete(hook)


def news(session: Session, project: Project, hook: Webhook) -> Iterator[Delivery]:
    """Deliveries for what has happened and is not yet queued. Each has a key that comes once."""

    def fresh(event: Event, key: object) -> bool:
        sent = select(Delivery.id).filter_by(webhook_id=hook.id, event=event, key=str(key))
        return event in hook.events and session.scalar(sent) is None

    def delivery(event: Event, key: object, data: dict[str, Any]) -> Delivery:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        body = json.dumps({"type": event, "timestamp": now, "project": project.name, "data": data})
        return Delivery(
            webhook_id=hook.id, event=event, key=str(key), body=body, due_at=time.time()
        )

    if Event.ROUND_FINISHED in hook.events:
        told = select(func.count(Delivery.id)).filter_by(
            webhook_id=hook.id, event=Event.ROUND_FINISHED
        )
        after = hook.last_round + session.scalars(told).one()
        later = select(Round).where(Round.project_id == project.id, Round.number > after)
        for played in session.scalars(later.order_by(Round.number)).all():
            data = rounds.RoundView.model_validate(played).model_dump(mode="json")
            yield delivery(Event.ROUND_FINISHED, played.number, data)

    reviewed = select(Review.id, Review.created_at).where(Review.project_id == project.id)
    last, at = session.execute(reviewed.order_by(Review.id.desc()).limit(1)).first() or (0, 0)
    if at < time.time() - REVIEW_QUIET_SECONDS and fresh(Event.REVIEW_WAITING, last):
        waiting = review_queue.waiting(session, project).model_dump()
        if any(waiting.values()):
            yield delivery(Event.REVIEW_WAITING, last, waiting)

    limit = project.budget
    if (
        limit
        and (budget.available(project) or 0) <= LOW_BUDGET * limit
        and fresh(Event.BUDGET_LOW, limit)
    ):
        money = {"budget": from_micros(limit), "spent": from_micros(project.spent)}
        yield delivery(Event.BUDGET_LOW, limit, money)
    if project.look and targets.reached(project):
        key = f"{project.target} at look {project.look['number']}"
        if fresh(Event.TARGET_REACHED, key):
            yield delivery(Event.TARGET_REACHED, key, project.look | {"target": project.target})
