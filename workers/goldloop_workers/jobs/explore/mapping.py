"""The mapping job: compact vectors for every item, then a map of a sample, and its clusters."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.scheme import classes
from goldloop.store.states import HUMAN, AssignmentState, ItemState
from goldloop.store.tables import Assignment, Atlas, Flag, Item, Label, Project
from goldloop.tasks import TASKS
from goldloop.workshop import suggestions, vectors
from goldloop.workshop.vectors import Ids, Vectors
from goldloop_workers.jobs.explore import compacting
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.learning.atlas import clusters, layout, telling

POINTS = 6_000
# So many of the points are kept for flagged items, then for None, then for other labels.
FLAGGED_POINTS = 500
NONE_POINTS = 1_000
LABELLED_POINTS = 2_000
LABELS_READ = 30_000
CHUNK = 5_000
# An import has the map drawn again if the items have grown by this factor since.
GROWTH = 1.05


def map_project(run: Run) -> None:
    if (index := compacting.update(run)) is None:
        with run.write() as (session, project, job):
            lacking = "an image encoder" if project.modality == "image" else "items"
            finish(session, job, f"Nothing to map: the project needs {lacking} first.")
        return
    found = vectors.load(run.store, run.project_id, index)
    with run.read() as (session, project):
        ids = found.ids(test=project.unsealed)
        drawn_from = session.get_one(Atlas, project.id).drawn_from
    summary = f"Mapped {index.count:,} items."
    if run.arguments.get("redraw") or len(ids) > GROWTH * drawn_from:
        summary += _draw(run, found, ids)
    run.finish(summary)


def _draw(run: Run, found: Vectors, ids: Ids) -> str:
    rng, open_ids = np.random.default_rng(0), found.ids(test=False)
    with run.read() as (session, project):
        labelled = _labelled(session, project)
        read = rng.permutation(np.intersect1d(labelled, open_ids))[:LABELS_READ]
        said = _classes(session, project, read)
        flagged = rng.permutation(np.intersect1d(_flagged(session, project, labelled), open_ids))
        none_class = classes.none_class(project, classes.scheme(session, project))
        whole, modality = TASKS[project.task].UNIT == "item", project.modality or "text"
    # A text's vector says nothing of its spans, so their classes are not looked into.
    none = [each for each, its in said.items() if whole and its <= {none_class}]
    others = np.setdiff1d(read, none)
    wanted = (
        flagged[:FLAGGED_POINTS],
        none[:NONE_POINTS],
        rng.permutation(others)[:LABELLED_POINTS],
        rng.choice(ids, min(len(ids), POINTS), replace=False),
    )
    chosen = np.array(list(dict.fromkeys(int(it) for each in wanted for it in each))[:POINTS])
    if not len(chosen):
        return " All are in the sealed test set, so none is drawn."
    points = found.of(chosen)
    places = layout.lay_out(points).astype(float).round(4)
    run.report(0.95)

    with run.read() as (session, _):
        free = select(Item.id).where(Item.id.in_(chosen.tolist()), Item.state != ItemState.EXCLUDED)
        usable = np.intersect1d(session.scalars(free).all(), open_ids)
    evidence = clusters.Evidence(
        none=np.flatnonzero(np.isin(chosen, none)),
        flagged=np.flatnonzero(np.isin(chosen, np.intersect1d(flagged, usable))),
        unlabelled=np.flatnonzero(
            np.isin(chosen, np.setdiff1d(usable, np.concatenate([labelled, flagged])))
        ),
        by_class=_by_class(chosen, said, none_class) if whole else {},
        labelled=found.of(read),
    )
    stored = _described(run, modality, chosen, clusters.find(points, evidence))
    with run.write() as (session, project, _):
        atlas = session.get_one(Atlas, project.id)
        atlas.points = [[it, *xy] for it, xy in zip(chosen.tolist(), places.tolist(), strict=True)]
        atlas.clusters = [each.model_dump() for each in stored]
        atlas.drawn_at, atlas.drawn_from = time.time(), len(ids)
    return f" Drew {len(chosen):,}. Clusters that may be classes: {len(stored)}."


def _labelled(session: Session, project: Project) -> Ids:
    """What rules and models say is no evidence that a class fits."""
    human = select(Label.item_id).where(Label.project_id == project.id, Label.origin.in_(HUMAN))
    return np.fromiter(session.connection().scalars(human), np.int64)


def _classes(session: Session, project: Project, ids: Ids) -> dict[int, set[int]]:
    """In the order of `ids`."""
    task, said = TASKS[project.task], {}
    for part in np.array_split(ids, 1 + len(ids) // CHUNK):
        wanted = select(Label.item_id, Label.accepted).where(Label.item_id.in_(part.tolist()))
        for item_id, accepted in session.connection().execute(wanted):
            said[item_id] = {mark[0] for value in accepted for mark in task.marks(value)}
    return {each: said[each] for each in ids.tolist() if each in said}


def _flagged(session: Session, project: Project, labelled: Ids) -> Ids:
    """Items with an annotator's open flag, and those that were skipped and still have no label."""
    # What an engineer sends is read from the start. What a change of classes sends has a version.
    flagged = select(Flag.item_id).where(Flag.project_id == project.id, Flag.open, ~Flag.read)
    flagged = flagged.where(Flag.version.is_(None))
    skipped = select(Assignment.item_id).where(
        Assignment.state == AssignmentState.SKIPPED, Assignment.project_id == project.id
    )
    raised, passed = (np.fromiter(session.scalars(each), np.int64) for each in (flagged, skipped))
    return np.union1d(raised, np.setdiff1d(passed, labelled))


def _by_class(chosen: Ids, said: Mapping[int, set[int]], none_class: int | None) -> dict[int, Ids]:
    """Only items of one class, since a second class would make a cluster of its own."""
    rows = defaultdict(list)
    for row, item_id in enumerate(chosen.tolist()):
        if len(its := said.get(item_id, set()) - {none_class}) == 1:
            rows[its.pop()].append(row)
    return {each: np.array(its) for each, its in rows.items()}


def _described(
    run: Run, modality: str, chosen: Ids, found: Sequence[clusters.Cluster]
) -> list[suggestions.Cluster]:
    texts = compacting.contents(run, chosen)[0] if found else []
    words = telling.telling_words(texts, modality, [np.r_[it.rows, it.nearby] for it in found])
    return [
        suggestions.Cluster(
            id=f"{run.job_id}-{number}",
            kind=each.kind,
            parent=each.parent,
            words=its_words,
            items=chosen[each.rows].tolist(),
            nearby=chosen[each.nearby].tolist(),
        )
        for number, (each, its_words) in enumerate(zip(found, words, strict=True), 1)
    ]
