"""What is wrong with a project, or needs saying, in sentences for its dashboard."""

import time
from collections.abc import Sequence
from typing import Literal

from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.crowd import team
from goldloop.labelling import budget
from goldloop.models import drift, rounds
from goldloop.pool.splits import SplitView
from goldloop.store.states import JobState, Split
from goldloop.store.tables import Project
from goldloop.values import DAY, View

# A stream that has been silent for longer says nothing of today.
STREAM_SECONDS = 7 * DAY


class Notice(View):
    level: Literal["info", "warning", "error"]
    message: str


def of(session: Session, project: Project, splits: Sequence[SplitView]) -> list[Notice]:
    return _of_work(session, project) + of_data(session, project, splits)


def _of_work(session: Session, project: Project) -> list[Notice]:
    found = []
    if fault := next(filter(None, (each.fault for each in jobs.live_workers(session))), None):
        found.append(Notice(level="error", message=f"Workers cannot take jobs. {fault}"))
    elif unserved := jobs.unserved_queues(session):
        which = "" if len(unserved) == len(jobs.Queue) else f" for the {unserved[0]} queue"
        message = f"No worker is running{which}, so jobs wait. Start one with `goldloop worker`."
        found.append(Notice(level="warning", message=message))
    if cause := jobs.setback(session, project):
        found.append(Notice(level="warning", message=f"A job waits to be tried again. {cause}"))
    failures = {
        jobs.Kind.IMPORT: "The last import failed, and added nothing.",
        jobs.Kind.ENCODE: "Encoding failed, so rounds learn from lexical features and from "
        "whatever was encoded before. Start a round to try again.",
        jobs.Kind.ROUND: "The last round failed. Labelling goes on in random order.",
        jobs.Kind.RESCORE: "Earlier rounds could not be scored on the new test items.",
        jobs.Kind.RETRACE: "Parts of the labels could not be fitted for a forecast.",
        jobs.Kind.JUDGE: "The sources could not be judged, so their figures are out of date.",
        jobs.Kind.RELABEL: "Setting a source aside or bringing it back stopped. Repeat it.",
        jobs.Kind.RULES: "A rule could not be applied.",
        jobs.Kind.FINETUNE: "Fine-tuning failed. The model is as it was.",
    }
    for kind, effect in failures.items():
        last = jobs.latest(session, project, kind)
        if last and last.state == JobState.FAILED and last.error != jobs.CANCELLED:
            found.append(Notice(level="error", message=f"{effect} Cause: {last.error}"))
    for person in team.flagged(session, project):
        message = f"{person.name} needs a look, on the Team page. {person.worries[0].message}"
        found.append(Notice(level="warning", message=message))
    if not (budget.answers_left(project) or rounds.open_assignments(session, project)):
        message = "The budget is spent, so no more items go out. Raise it to go on."
        if project.audit_money:
            message += " What is left is held for the audit."
        elif project.reserved or budget.kept_for_test(project):
            message += " What is left is held for the test sample."
        found.append(Notice(level="info", message=message))
    return found


def of_data(session: Session, project: Project, splits: Sequence[SplitView]) -> list[Notice]:
    found = [
        Notice(
            level="warning",
            message=f"{each.name.capitalize()} shares its source with Train "
            f"({', '.join(each.shared_with_train[:3])}), so its score may not hold for other data.",
        )
        for each in splits
        # A drawn sample is meant to be like the pool.
        if each.shared_with_train and (each.name != Split.TEST or project.test_supplied)
    ]
    moved = drift.latest(session, project)
    if moved and moved.last_item_at.timestamp() > time.time() - STREAM_SECONDS:
        if moved.verdict == "stale":
            found.append(Notice(level="warning", message=moved.message))
        elif moved.verdict == "shifted":
            found.append(Notice(level="info", message=moved.message))
    return found
