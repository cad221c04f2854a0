"""What reviewers changed in an annotator's own work."""

from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from goldloop.crowd import practice
from goldloop.labelling import answers
from goldloop.pool import items
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.store.states import GOLD, AssignmentState, Errand
from goldloop.store.tables import Answer, Assignment, Flag, Item, Label, Project
from goldloop.values import View

REVIEWS_SEARCHED = 2_000
MOST_SHOWN = 200


class Correction(View):
    assignment: int
    """To dispute the correction, flag this with a note."""
    item: ItemView
    label: Any
    """Your answer."""
    accepted: list[Any]
    explanation: str
    disputed: bool
    """Your dispute waits for a reviewer."""
    at: datetime


def of(session: Session, project: Project, user_id: int) -> list[Correction]:
    """Newest first. Check items are left out, so that they cannot be told from other work.

    So is an answer that was right under the classes of its time.
    """
    disputed = exists().where(
        Flag.item_id == Assignment.item_id, Flag.user_id == user_id, Flag.open
    )
    answered_at = select(func.max(Answer.version)).where(
        Answer.item_id == Assignment.item_id, Answer.assignment_id == Assignment.id
    )
    rows = session.execute(
        select(Assignment.id, Label, answers.LATEST, practice.EXPLANATION, disputed)
        .add_columns(answered_at.scalar_subquery(), practice.REVIEWED_AT)
        .join(Label, Label.item_id == Assignment.item_id)
        .where(Assignment.project_id == project.id, Assignment.user_id == user_id)
        .where(Assignment.state == AssignmentState.ANSWERED, Assignment.errand != Errand.CHECK)
        .where(Label.tier.in_(GOLD))
        .order_by(Label.updated_at.desc())
        .limit(REVIEWS_SEARCHED)
    ).all()
    scheme = classes.scheme(session, project)
    found = (
        Correction(
            assignment=assignment_id,
            item=items.view(project, session.get_one(Item, label.item_id)),
            label=scheme.as_given(value),
            accepted=list(map(scheme.render, label.accepted)),
            explanation=explanation or "",
            disputed=is_disputed,
            at=label.updated_at,
        )
        for assignment_id, label, value, explanation, is_disputed, version, until in rows
        if not any(scheme.agrees(value, version, each, until or 0) for each in label.accepted)
    )
    return list(islice(found, MOST_SHOWN))
