"""What changed between two releases, or since one. A job works it out, as it reads every item."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from itertools import zip_longest
from typing import Any

from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict, NotFound
from goldloop.formats.rows import Record
from goldloop.models.model_cards import Score
from goldloop.outputs import releases
from goldloop.outputs.releases import State
from goldloop.store import Store
from goldloop.store.states import JobState, Split
from goldloop.store.tables import Job, Project
from goldloop.tasks import TASKS
from goldloop.values import AddressName, Input, View
from goldloop.words import counted

EXAMPLES = 20
EXAMPLE_CHARACTERS = 300


class Pair(Input):
    old: AddressName
    new: AddressName | None = None
    """The present if left out."""


class Side(View):
    name: str | None
    """Null for the present."""
    splits: dict[str, int]
    tiers: dict[str, int]
    round: int | None
    score: Score | None


class Move(View):
    old: str
    new: str
    items: int


class Example(View):
    id: str
    text: str
    old: str
    new: str


class Changes(View):
    added: int = 0
    removed: int = 0
    """Only when the later release is given as `old`."""
    labelled: int = 0
    """Of the items in both, those that have gained a label."""
    unlabelled: int = 0
    changed: int = 0
    """Those with another label or other slots. A class that was only renamed is the same."""
    changed_in_test: int = 0


class Comparison(Changes):
    old: Side
    new: Side
    examples: list[Example]
    """The first changed labels, none of them from a sealed Test."""
    tiers: list[Move]
    splits: list[Move]
    classes: list[str]
    """A sentence for each change to the classes or guidelines."""


def start(session: Session, project: Project, pair: Pair) -> Job:
    for name in filter(None, (pair.old, pair.new)):
        releases.get(session, project, name)
    message = f"Compare {pair.old} with {pair.new or 'the present'}"
    return jobs.submit(session, project, jobs.Kind.COMPARE, message, **pair.model_dump())


def keep(store: Store, project_id: int, file_name: str, found: Comparison) -> None:
    """Not in the job's result, which those who may see no item can read."""
    store.files.put(releases.path(project_id, file_name), BytesIO(found.model_dump_json().encode()))


def get(store: Store, session: Session, project: Project, job_id: int) -> Comparison:
    job = session.get(Job, job_id)
    if job is None or (job.project_id, job.kind) != (project.id, jobs.Kind.COMPARE):
        raise NotFound(f"Job {job_id} is no comparison of this project's releases.")
    if job.state != JobState.DONE or not job.result:
        raise Conflict(job.error or "This comparison is not ready. Wait for its job.")
    stored = store.files.read(releases.path(project.id, job.result["file"]))
    return Comparison.model_validate_json(stored)


def compare(
    project: Project,
    pair: Pair,
    states: tuple[State, State],
    old_records: Iterable[Record],
    new_records: Iterable[Record],
) -> Comparison:
    """Items are only ever added, so the earlier records are the start of the later ones."""
    task, counts, examples = TASKS[project.task], Counter[str](), list[Example]()
    moves = {"tier": Counter[tuple[str, str]](), "split": Counter[tuple[str, str]]()}
    tiers = (Counter[str](), Counter[str]())
    ids = [{each.name: each.id for each in state.classes} for state in states]

    def accepted(record: Record) -> list[Any]:
        return record.get("accepted") or [record[task.FIELD]]

    def meaning(record: Record, known: Mapping[str, int]) -> tuple[set[str], set[str]]:
        return {_by_id(it, known) for it in accepted(record)}, set(record.get("slots") or ())

    def in_words(record: Record) -> str:
        words = " or ".join(task.describe(it, record["text"]) for it in accepted(record))
        return f"{words} ({', '.join(record['slots'])})" if record.get("slots") else words

    for old, new in zip_longest(old_records, new_records):
        for record, counted_ in zip((old, new), tiers, strict=True):
            if record and record["tier"]:
                counted_[record["tier"]] += 1
        if not (old and new):
            counts["added" if new else "removed"] += 1
            continue
        if old["split"] != new["split"]:
            moves["split"][old["split"], new["split"]] += 1
        if (before := _status(old)) != (after := _status(new)):
            moves["tier"][before, after] += 1
        if not (old["tier"] and new["tier"]):
            counts.update(labelled=bool(new["tier"]), unlabelled=bool(old["tier"]))
        elif meaning(old, ids[0]) != meaning(new, ids[1]):
            tested = Split.TEST in (old["split"], new["split"])
            counts.update(changed=1, changed_in_test=tested)
            if len(examples) < EXAMPLES and (project.unsealed or not tested):
                text = new["text"][:EXAMPLE_CHARACTERS]
                examples.append(
                    Example(id=new["id"], text=text, old=in_words(old), new=in_words(new))
                )

    def moved(field: str) -> list[Move]:
        return [Move(old=a, new=b, items=count) for (a, b), count in moves[field].most_common()]

    sides = [
        Side.model_validate(dict(state) | {"name": name, "tiers": counted_})
        for name, state, counted_ in zip((pair.old, pair.new), states, tiers, strict=True)
    ]
    return Comparison(
        **counts,
        old=sides[0],
        new=sides[1],
        examples=examples,
        tiers=moved("tier"),
        splits=moved("split"),
        classes=list(_class_changes(*states)),
    )


def _status(record: Record) -> str:
    return record["tier"] or ("excluded" if record.get("excluded") else "none")


def _by_id(answer: Any, ids: Mapping[str, int]) -> str:
    """An answer in a form that neither names nor order change."""
    if isinstance(answer, str):
        return str(ids[answer])
    if isinstance(answer, dict):
        return f"{answer['start']} {answer['end']} {ids[answer['label']]}"
    return json.dumps(sorted(_by_id(each, ids) for each in answer))


def _class_changes(old: State, new: State) -> Iterator[str]:
    before, after = ({each.id: each for each in state.classes} for state in (old, new))
    renamed = {it.name: after[it.id].name for it in old.classes if it.id in after}
    yield from (f"{each.name} is gone." for each in old.classes if each.id not in after)
    for now in new.classes:
        if (then := before.get(now.id)) is None:
            yield f"{now.name} is new."
            continue
        if then.name != now.name:
            yield f"{then.name} is now called {now.name}."
        if renamed.get(then.parent or "", then.parent) != now.parent:
            yield f"{now.name} is now under {now.parent or 'no other class'}."
        for field in ("definition", "examples", "slots", "threshold"):
            if getattr(then, field) != getattr(now, field):
                yield f"The {field} of {now.name} changed."
    if old.guidelines != new.guidelines:
        yield "The guidelines changed."


def summary(found: Changes) -> str:
    parts = [f"{counted(found.added, 'item')} added", f"{found.labelled:,} newly labelled"]
    parts += [f"{found.removed:,} not there yet"] * bool(found.removed)
    parts += [f"{found.unlabelled:,} no longer labelled"] * bool(found.unlabelled)
    tested = f" ({found.changed_in_test:,} in Test)" * bool(found.changed_in_test)
    return f"{', '.join(parts)}, {counted(found.changed, 'label')} changed{tested}."
