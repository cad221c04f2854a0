"""A project's items and labels as the records that writers take, all as of one moment."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

from sqlalchemy import Row, Text, cast, func, select
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.crowd import sources
from goldloop.formats.exported import About, from_json
from goldloop.formats.rows import ClassNote, Kind, Record
from goldloop.labelling import labels, slots
from goldloop.pool import items, modalities
from goldloop.scheme import classes
from goldloop.store import Store
from goldloop.store.states import HUMAN, AssignmentState, ItemState, Origin, Split
from goldloop.store.tables import Answer, Assignment, Disclosure, Item, Label, Project, User
from goldloop.tasks import TASKS

CHUNK = 2_000

# JSON is fetched as text, so that a label which many items share is read once.
_ROWS = (
    select(Item.id, Item.key, Item.text, Item.split, Item.state)
    .add_columns(Label.tier, Label.confidence, Label.origin)
    .add_columns(*(cast(it, Text) for it in (Label.accepted, Label.slots)))
    .add_columns(*(cast(it, Text) for it in (Item.extra, Item.predicate)))
    .outerjoin(Label)
    .order_by(Item.id)
)


@dataclass(frozen=True)
class Contents:
    """All that a writer needs besides the records. A release keeps it."""

    kind: Kind
    columns: tuple[str, ...]
    about: About
    sizes: dict[str, int]


@contextmanager
def snapshot(store: Store, project_id: int) -> Iterator[tuple[Session, Project]]:
    # No label may name a class that was added meanwhile.
    with store.snapshot() as session:
        yield session, session.get_one(Project, project_id)


def contents(session: Session, project: Project) -> Contents:
    excluded = select(Item.id).filter_by(project_id=project.id, state=ItemState.EXCLUDED).limit(1)
    disclosure = select(Disclosure.id).where(Disclosure.project_id == project.id).limit(1)
    scheme = classes.scheme(session, project)
    about = About(
        project.name,
        classes=tuple(ClassNote(it.name, it.parent, it.definition) for it in scheme.classes),
        none_class=classes.none_name(project, scheme),
        has_excluded=session.scalar(excluded) is not None,
        disclosed=session.scalar(disclosure) is not None,
    )
    columns = dict.fromkeys(
        chain.from_iterable(it.columns for it in items.imports(session, project))
    )
    kind, sizes = (
        Kind(project.modality or "text", project.task),
        items.split_sizes(session, project),
    )
    return Contents(kind, tuple(columns), about, dict(sizes))


def read(
    session: Session,
    project: Project,
    splits: Sequence[Split],
    item_ids: Sequence[int] | None = None,
    *,
    answers: bool = False,
) -> Iterator[Record]:
    """Oldest first. Records share their labels' values, so change none."""
    scheme, field = classes.scheme(session, project), TASKS[project.task].FIELD

    @lru_cache(maxsize=4_096)
    def labelled(stored: str, said: str | None) -> Record:
        accepted = from_json(stored)
        values = [scheme.render(value) for value in accepted]
        others = {
            "accepted": values if len(values) > 1 else None,
            "slots": slots.within(scheme, accepted, from_json(said) if said else None),
        }
        return {field: values[0]} | {name: it for name, it in others.items() if it is not None}

    modality = project.modality
    for rows in _chunks(session, project, splits, item_ids):
        heard = _answers(session, project, scheme, [row[0] for row in rows]) if answers else {}
        for item_id, key, text, split, state, tier, sure, origin, value, said, extra, at in rows:
            record = {"id": key, "text": text, "split": split, "tier": tier, field: None}
            if tier:
                record.update(labelled(value, said), confidence=round(sure, 4), origin=origin)
            if extra:
                record["extra"] = from_json(extra)
            if not tier and state == ItemState.EXCLUDED:
                record.update(
                    excluded=True, extra=record.get("extra", {}) | {"goldloop_excluded": True}
                )
            if at:
                record["predicate"] = items.stretch(from_json(at))
            if item_id in heard:
                record["answers"] = heard[item_id]
            if modality == "image":
                # Its address here means nothing elsewhere.
                path = record["extra"].pop("file")
                record.update(text=path, image=path, digest=text)
            elif modality == "table":
                record.update(modalities.SHOW[modality](project.name, text))
            yield record


def _chunks(
    session: Session, project: Project, splits: Sequence[Split], item_ids: Sequence[int] | None
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    run, wanted = session.connection().execute, _ROWS.where(Item.split.in_(splits))
    if item_ids is not None:
        for some in chunked(item_ids, CHUNK):
            yield run(wanted.where(Item.id.in_(some))).all()
        return
    for upload in items.imports(session, project):
        # Without the ends, PostgreSQL walks every project's items to get these in order.
        theirs = Item.import_id == upload.id
        ends = run(select(func.min(Item.id + 0), func.max(Item.id + 0)).where(theirs)).one()
        query = wanted.where(theirs, Item.id.between(*ends))
        with run(query.execution_options(yield_per=CHUNK)) as rows:
            yield from rows.partitions()


def _answers(
    session: Session, project: Project, scheme: classes.Scheme, item_ids: list[int]
) -> dict[int, list[Record]]:
    """By item, the last word of each person and file. Rules and models are no annotators."""
    run, field = session.connection().execute, TASKS[project.task].FIELD
    voices = sources.voices(session, project)
    said: dict[int, dict[str, Any]] = defaultdict(dict)
    skips = select(Assignment.item_id, User.name).join(User).order_by(Assignment.id)
    skips = skips.where(Assignment.item_id.in_(item_ids))
    for item_id, name, state in run(skips.add_columns(Assignment.state)):
        if state == AssignmentState.SKIPPED:
            said[item_id][name] = None
    given = run(labels.SAID.where(Answer.item_id.in_(item_ids)).order_by(Answer.id))
    for each in {(each.item_id, each.source_id): each for each in given}.values():
        voice = voices[each.source_id]
        if voice.set_aside or voice.origin not in HUMAN:
            continue
        if each.value is None:
            # A person's empty answer undoes an earlier one, but a file's is a skip.
            if voice.origin == Origin.IMPORT:
                said[each.item_id].setdefault(voice.name, None)
        elif scheme.stands(each.value):
            said[each.item_id][voice.name] = scheme.render(each.value)
    return {
        item_id: [{"annotator": name, field: value} for name, value in theirs.items()]
        for item_id, theirs in said.items()
    }
