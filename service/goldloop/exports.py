"""A project's items with their labels, streamed."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from tempfile import TemporaryFile
from typing import Any, Literal

from sqlalchemy import select

from goldloop import classes, items, modalities, slots
from goldloop.errors import Refusal
from goldloop.formats import WRITERS, Kind
from goldloop.store import Store
from goldloop.store.states import Split
from goldloop.store.tables import Import, Item, Label, Project
from goldloop.tasks import TASKS
from goldloop.values import Input

CHUNK = 2_000
LOSSY = ("conll",)


class ExportQuery(Input):
    format: Literal["jsonl", "csv", "conll"] = "jsonl"
    test: bool | None = None
    """Whether to include Test. If left out, it is for an admin, which is recorded."""


def formats(project: Project) -> list[str]:
    return [name for name, writer in WRITERS.items() if project.task in writer.tasks]


def require_format(project: Project, query: ExportQuery) -> None:
    if query.format not in formats(project):
        raise Refusal(f"This project can be exported as {' or '.join(formats(project))}.")


def stream(store: Store, project_id: int, query: ExportQuery) -> tuple[Iterator[bytes], list[str]]:
    """The file, and a sentence for each thing that its format cannot hold."""
    with store.read() as session:
        project = session.get_one(Project, project_id)
        uploads = select(Import.columns).where(Import.project_id == project_id).order_by(Import.id)
        columns = list(dict.fromkeys(chain.from_iterable(session.scalars(uploads))))
        tested = items.split_sizes(session, project)[Split.TEST]
    kind = Kind(project.modality or "text", project.task)
    notes = [f"The {tested:,} items of Test are left out."] if tested and not query.test else []
    blocks = WRITERS[query.format].write(
        _records(store, project_id, bool(query.test)), kind, columns, notes=notes
    )
    return _written_ahead(blocks) if query.format in LOSSY else blocks, notes


def _written_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Headers go first, and what is lost is known only at the end."""

    def spool() -> Iterator[bytes]:
        with TemporaryFile() as file:
            file.writelines(blocks)
            file.seek(0)
            yield b""
            yield from iter(partial(file.read, 1 << 16), b"")

    next(spooled := spool())
    return spooled


def _records(store: Store, project_id: int, test: bool) -> Iterator[dict[str, Any]]:
    with store.read() as session:
        if store.engine.dialect.name == "postgresql":
            # One snapshot, as on SQLite: no label may name a class that was added meanwhile.
            session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
        project = session.get_one(Project, project_id)
        scheme = classes.scheme(session, project)
        field = TASKS[project.task].FIELD
        imports = select(Import.id).where(Import.project_id == project_id, Import.published)
        for import_id in session.scalars(imports.order_by(Import.id)).all():
            rows = session.connection().execute(
                select(Item.key, Item.text, Item.predicate, Item.split, Item.extra)
                .add_columns(
                    Label.tier, Label.accepted, Label.confidence, Label.origin, Label.slots
                )
                .outerjoin(Label)
                .where(Item.import_id == import_id, *[Item.split != Split.TEST] * (not test))
                .order_by(Item.id)
                .execution_options(yield_per=CHUNK)
            )
            for (
                key,
                text,
                predicate,
                split,
                extra,
                tier,
                accepted,
                confidence,
                origin,
                said,
            ) in rows:
                values = [scheme.render(value) for value in accepted or ()]
                shown = modalities.SHOW[project.modality](project.name, text)
                if "image" in shown:
                    # Its address here means nothing elsewhere.
                    shown = dict.fromkeys(["text", "image"], extra.pop("file"))
                yield {
                    "id": key,
                    **shown,
                    "predicate": items.stretch(predicate),
                    "split": split,
                    "tier": tier,
                    field: values[0] if values else None,
                    "accepted": values if len(values) > 1 else None,
                    "slots": slots.within(scheme, accepted or (), said),
                    "confidence": confidence and round(confidence, 4),
                    "origin": origin,
                    "extra": extra or {},
                }
