"""Changing the classes mid-project: what it would cost, and carrying it out."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import literal, select
from sqlalchemy.orm import Session

from goldloop import jobs, words
from goldloop.crowd import certifications, sources
from goldloop.dashboard import targets, testing
from goldloop.errors import Conflict
from goldloop.labelling import budget
from goldloop.models import rounds
from goldloop.pool import items
from goldloop.scheme import class_writing, classes, recalls, revisions
from goldloop.scheme.class_changes import Change, Draft
from goldloop.scheme.classes import ClassView
from goldloop.scheme.lineage import Recall
from goldloop.store.states import GOLD, Split
from goldloop.store.tables import Item, Job, Label, Project, Revision, Source
from goldloop.tasks import TASKS
from goldloop.values import View, from_micros


class Taxonomy(View):
    version: int
    none_class: str | None
    classes: list[ClassView]
    unfinished: bool
    """The labels are not yet all in line with the last change."""


class Preview(View):
    version: int
    """Send this with the change, so that it is refused if someone else makes one first."""
    changes: list[str]
    items: int
    """How many go back to review."""
    gold: int
    """Of those, how many stop being Gold until then."""
    test: int
    """Of those, how many are in Test."""
    cost: int | float
    """Of one review of each, at the project's price."""
    budget_left: int | float | None
    affordable: bool
    summary: str
    warnings: list[str]


@dataclass(frozen=True)
class Rehearsal:
    """What a change did, before it was taken back."""

    version: int
    changes: list[str]
    recall: Recall | None
    dissolves: bool
    rules: list[str]


def view(session: Session, project: Project) -> Taxonomy:
    scheme = classes.scheme(session, project)
    return Taxonomy(
        version=project.version,
        none_class=classes.none_name(project, scheme),
        classes=list(scheme.classes),
        unfinished=recalls.unfinished(session, project) is not None,
    )


def _make(session: Session, project: Project, user_id: int, change: Change) -> Revision:
    revisions.require_latest(session, project, change.version)
    scheme, behind = classes.scheme(session, project), recalls.unfinished(session, project)
    with class_writing.revising(session, project, user_id) as revision:
        change.make(Draft(session, project, scheme, revision))
        if revision.recalled:
            revision.reached = 0
            _require_quiet(session, project)
        if behind and revision.reached is not None:
            raise Conflict(
                f"The labels are not yet in line with version {behind.version}. "
                "Wait for its job, or resume it if it has stopped."
            )
    return revision


def _require_quiet(session: Session, project: Project) -> None:
    """These would go on to write labels under the earlier classes."""
    for kind in (jobs.Kind.IMPORT, jobs.Kind.PREDICTIONS, jobs.Kind.CERTIFY):
        if job := jobs.under_way(session, project, kind):
            raise Conflict(f"A job is adding labels: {job.message}. Try again when it is done.")
    if certifications.current(session, project):
        raise Conflict(
            "A certification is under way, for a model of the present classes. "
            "Finish its audit, or cancel it."
        )


def _orphaned_rules(session: Session, project: Project) -> list[Source]:
    """Point rules at their class's heir, and return those in use whose class was split away."""
    lineage, orphans = classes.scheme(session, project).lineage, []
    for source in sources.of(session, project):
        if source.rule and (label := source.rule["label"]) in lineage.dissolved:
            orphans += [] if source.set_aside else [source]
        elif source.rule and label in lineage.heirs:
            source.rule = source.rule | {"label": lineage.heirs[label]}
    return orphans


def rehearse(session: Session, project: Project, user_id: int, change: Change) -> Rehearsal:
    """Make the change and take it back, so that a preview refuses whatever the change would."""
    version, attempt = project.version, session.begin_nested()
    try:
        made = _make(session, project, user_id, change)
        recall = recalls.recall_of(made)
        return Rehearsal(
            version,
            made.changes,
            recall if recall.classes else None,
            bool(recall.classes & classes.scheme(session, project).lineage.dissolved),
            [each.name for each in _orphaned_rules(session, project)],
        )
    finally:
        attempt.rollback()


def _count(session: Session, project: Project, recall: Recall | None) -> Counter[str]:
    counts: Counter[str] = Counter()
    if recall is None:
        return counts
    scheme, by_item = classes.scheme(session, project), project.price_per == "item"
    text = literal("") if by_item else select(Item.text).where(Item.id == Label.item_id).label("")
    for accepted, tier, split, priced in session.connection().execute(
        select(Label.accepted, Label.tier, Label.split, text)
        .where(items.labelled(project))
        .where(recalls.mentioning(recall.classes))
    ):
        if recalls.covered(scheme, recall, accepted):
            counts["items"] += 1
            counts["gold"] += tier in GOLD
            counts["test"] += split == Split.TEST
            counts["units"] += 1 if by_item else TASKS[project.task].units(priced)
    return counts


def preview(session: Session, project: Project, rehearsal: Rehearsal) -> Preview:
    """Reads the labels, so it is given a session that holds no lock."""
    counts = _count(session, project, rehearsal.recall)
    cost, left = counts["units"] * project.review_price, budget.available(project, testing=True)

    def money(micros: int) -> str:
        return words.money(from_micros(micros), project.currency)

    summary = "No item goes back to review." if rehearsal.changes else "Nothing changes."
    if count := counts["items"]:
        summary = "1 item goes" if count == 1 else f"{count:,} items go"
        summary += f" back to review, at a cost of {money(cost)}"
        summary += "." if left is None else f". The budget has {money(left)} left."
    affordable = left is None or cost <= left
    warnings = {
        "The budget cannot pay for all of these reviews. The rest wait until it is raised.": (
            not affordable
        ),
        f"Gold labels among them: {counts['gold']:,}. None is Gold until it is reviewed again.": (
            counts["gold"]
        ),
        f"In Test: {counts['test']:,}. The score stops at the first that waits.": counts["test"],
        "Their class is gone, so they have no label until they are reviewed.": (
            count and rehearsal.dissolves
        ),
        f"These rules are withdrawn: {revisions.quoted(rehearsal.rules)}.": rehearsal.rules,
    }
    return Preview(
        version=rehearsal.version,
        changes=rehearsal.changes,
        **{name: counts[name] for name in ("items", "gold", "test")},
        cost=from_micros(cost),
        budget_left=None if left is None else from_micros(left),
        affordable=affordable,
        summary=summary,
        warnings=[text for text, applies in warnings.items() if applies],
    )


def apply(
    session: Session, project: Project, user_id: int, change: Change
) -> tuple[list[str], Job | None]:
    """The classes change at once. Returns what changed, and the job that the labels follow by."""
    revision = _make(session, project, user_id, change)
    if revision.reached is None:
        if revision.changes and project.last_item_id:
            rounds.refresh(session, project)
        return revision.changes, None
    job = resume(session, project)
    for rule in _orphaned_rules(session, project):
        sources.set_aside(session, project, rule, True)
    recalls.follow_in_test(session, project, revision)
    if revision.sent_back:
        targets.dilute(project, 0)
        testing.reserve(session, project)
    return revision.changes, job


def resume(session: Session, project: Project) -> Job:
    if recalls.unfinished(session, project) is None:
        raise Conflict("The labels are in line with the classes already.")
    return jobs.ensure(
        session, project, jobs.Kind.RECLASS, "Bring the labels in line with the classes"
    )
