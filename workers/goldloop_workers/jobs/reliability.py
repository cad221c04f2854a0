"""Scoring each annotator against Gold reviews."""

from collections import Counter

from sqlalchemy import delete, func, select

from goldloop import labels
from goldloop.reviews import Chosen
from goldloop.store.tables import Answer, Reliability, Review
from goldloop_workers.jobs.running import Run


def judge_annotators(run: Run) -> None:
    """An answer counts as it stood before the item's first review, against the latest one.

    A person's review of their own answer, and a confirmation in bulk, say too little to count.
    """
    mine = Review.project_id == run.project_id
    first = select(Review.item_id, func.min(Review.created_at).label("at")).where(mine)
    reviewed = first.group_by(Review.item_id).subquery()
    said = (
        labels.SAID.join(reviewed, reviewed.c.item_id == Answer.item_id)
        .where(Answer.user_id.is_not(None), Answer.created_at <= reviewed.c.at)
        .order_by(Answer.id)
    )
    reviews = select(Review.item_id, Review.user_id, Review.accepted, Review.chosen).where(mine)
    with run.read() as (session, _):
        answers = labels.standing(session.connection().execute(said))
        latest = {row.item_id: row for row in session.execute(reviews.order_by(Review.id))}

    right: Counter[int] = Counter()
    checked: Counter[int] = Counter()
    for item_id, review in latest.items():
        if review.accepted and review.chosen != Chosen.BULK:
            for answer in answers.get(item_id, ()):
                if answer.user_id != review.user_id:
                    checked[answer.user_id] += 1
                    right[answer.user_id] += answer.value in review.accepted
    with run.write() as (session, project, _):
        session.execute(delete(Reliability).where(Reliability.project_id == project.id))
        session.add_all(
            Reliability(project_id=project.id, user_id=user, right=right[user], checked=count)
            for user, count in checked.items()
        )
