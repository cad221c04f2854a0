"""Jobs that add or withdraw a source's answers in bulk: rules, predictions, and setting aside."""

import time
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from sqlalchemy import Row, insert, select
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.crowd import rules, sources, team
from goldloop.errors import Refusal
from goldloop.formats.rows import ReadOptions
from goldloop.formats.votes import read_votes
from goldloop.labelling import labels
from goldloop.models import rounds
from goldloop.pool import items
from goldloop.scheme import classes, recalls
from goldloop.store import scratch
from goldloop.store.states import Origin, Split
from goldloop.store.tables import Answer, Item, Job, Project, Source
from goldloop.tasks import Value
from goldloop.words import counted
from goldloop.workshop import hard_cases
from goldloop_workers.jobs.running import Run, finish

CHUNK = 1_000
# The most that a rule may take over one chunk.
CHUNK_SECONDS = 10.0


def add_answers(
    session: Session, project: Project, source_id: int, values: Mapping[int, Value]
) -> None:
    """`values` are by item id."""
    common: dict[str, float] = {
        "project_id": project.id,
        "source_id": source_id,
        "version": project.version,
    }
    common |= {"created_at": time.time()}
    if values:
        rows = [common | {"item_id": item_id, "value": value} for item_id, value in values.items()]
        session.connection().execute(insert(Answer), rows)
        labels.derive_all(session, project, values)


def _done(run: Run, summary: str, **result: int) -> None:
    with run.write() as (session, project, job):
        finish(session, job, summary, **result)
        rules.keep_up(session, project)
        sources.judge(session, project)
        rounds.refresh(session, project)


def apply_rules(run: Run) -> None:
    """Each rule reads the pool's items that it has not read. It sees no other, nor a hard case."""
    with run.read() as (session, project):
        behind = rules.in_use(session, project)
    answered = 0
    for done, source in enumerate(behind):
        assert source.rule
        answer, after = rules.answerer(project, source.rule), source.last_item_id
        while after < project.last_item_id:
            with run.read() as (session, _):
                # The sum keeps the planner on the order of ids.
                pool = (Item.project_id + 0 == project.id, Item.split == Split.TRAIN)
                unread = (Item.id > after, Item.id <= project.last_item_id)
                query = select(Item.id, Item.text).where(*pool, *unread).order_by(Item.id)
                query = query.where(~hard_cases.generated())
                rows = session.execute(query.limit(CHUNK)).all()
            values = _answers(run, source, answer, rows)
            after = rows[-1].id if len(rows) == CHUNK else project.last_item_id
            with run.write() as (session, locked, job):
                add_answers(session, locked, source.id, values)
                session.get_one(Source, source.id).last_item_id = after
                job.progress = (done + after / project.last_item_id) / len(behind)
            answered += len(values)
            run.give_way()
    _done(run, f"Rules gave {counted(answered, 'answer')}.", answered=answered)


def _answers(
    run: Run, source: Source, answer: rules.Answerer, rows: Sequence[Row[int, str]]
) -> dict[int, Value]:
    """A rule that is too slow is withdrawn, or it would hold up the others each time."""
    deadline, values = time.thread_time() + CHUNK_SECONDS, {}
    try:
        for item_id, text in rows:
            if time.thread_time() > deadline:
                raise Refusal("The pattern takes too long on these texts. Simplify it.")
            if (value := answer(text)) is not None:
                values[item_id] = value
    except Refusal as refusal:
        with run.write() as (session, project, _):
            sources.set_aside(session, project, session.get_one(Source, source.id), True)
        raise Refusal(f"The rule {source.name!r} is withdrawn. {refusal}") from refusal
    return values


def import_predictions(run: Run) -> None:
    """The whole file is checked before any of it is kept."""
    values, outside = _predictions(run)
    with run.write() as (session, project, job):
        source_id = _source_of(session, project, job)
        job.arguments = job.arguments | {"source_id": source_id}
    pairs = iter(values.items())
    for start in range(0, len(values), CHUNK):
        with run.write() as (session, project, job):
            add_answers(session, project, source_id, dict(islice(pairs, CHUNK)))
            job.progress = start / len(values)
    summary = f"Added {len(values):,} predictions."
    if outside:
        summary += f" Left out {outside:,} for items that only people answer, such as test items."
    _done(run, summary, added=len(values), skipped=outside, source_id=source_id)


def _source_of(session: Session, project: Project, job: Job) -> int:
    """The same name or file is the same source: answers twice are no more evidence than once."""
    earlier = select(Job.arguments).where(Job.project_id == project.id, Job.kind == job.kind)
    for each in session.scalars(earlier.order_by(Job.id.desc())):
        same = any(each[key] == job.arguments[key] for key in ("name", "digest"))
        if (
            same
            and "source_id" in each
            and not session.get_one(Source, each["source_id"]).set_aside
        ):
            return int(each["source_id"])
    return sources.add(session, project, Origin.PREDICTIONS, job.arguments["name"]).id


def _predictions(run: Run) -> tuple[dict[int, Value], int]:
    """By item id; and how many are for other splits than Train, or for generated items."""
    name, values, outside = run.arguments["file_name"], {}, 0
    with scratch.folder(run.store.settings.home) as folder, run.read() as (session, project):
        run.store.files.download(run.arguments["path"], path := Path(folder, "upload"))
        scheme = classes.scheme(session, project)
        options = ReadOptions(task=project.task, classes=tuple(scheme.names.values()))
        for chunk in chunked(read_votes(path, options, annotator=name, name=name).votes, CHUNK):
            wanted = (items.published(project), Item.key.in_(vote.item for vote in chunk))
            pooled = ((Item.split == Split.TRAIN) & ~hard_cases.generated()).label("pooled")
            rows = session.execute(select(Item.key, Item.id, Item.text, pooled).where(*wanted))
            found = {row.key: row for row in rows}
            for vote in chunk:
                try:
                    if (item := found.get(vote.item)) is None:
                        raise Refusal(f"This project has no item with id {vote.item!r}.")
                    if item.pooled:
                        values[item.id] = scheme.parse(vote.answer, item.text)
                except Refusal as refusal:
                    raise Refusal(f"{name}, line {vote.line}: {refusal}") from refusal
                outside += not item.pooled
    return values, outside


def relabel(run: Run) -> None:
    """Derive again each label that a source has a say in, now that it counts or does not."""
    theirs = select(Answer.item_id).where(Answer.source_id == run.arguments["source_id"]).distinct()
    with run.read() as (session, project):
        ids = session.scalars(theirs.where(Answer.item_id <= project.last_item_id)).all()
    for start in range(0, len(ids), CHUNK):
        with run.write() as (session, project, job):
            labels.derive_all(session, project, chunk := ids[start : start + CHUNK])
            recalls.catch_up(session, project, chunk)
            job.progress = start / len(ids)
    with run.read() as (session, _):
        freed = team.stake(session, run.arguments["source_id"]).unlabelled
    summary = f"The labels of {len(ids):,} items are up to date."
    _done(run, f"{summary} {freed:,} are back in the pool." if freed else summary, items=len(ids))
