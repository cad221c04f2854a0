"""A whole file's predictions, streamed from the readers that imports use."""

import base64
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from rich.console import Console
from rich.live import Live

from goldloop.client import Client, project_path
from goldloop.client.rows import batches
from goldloop.errors import Refusal
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import ReadOptions, Record, Row
from goldloop.formats.writing.to_csv import write_table
from goldloop.models.predicted import Prediction
from goldloop.tasks import TASKS
from goldloop_workers import load_model

DECIMALS = 6
SHARED_FIELDS = ("slots", "confidence", "unfamiliar", "unfamiliarity", "probabilities")


@dataclass(frozen=True)
class Oracle:
    """A model, here or on a server."""

    task: str
    modality: str
    classes: Sequence[str]
    # Takes rows, and each one's text, record or image.
    ask: Callable[[list[Row], list[Any]], list[Prediction]]


def of_folder(folder: Path) -> Oracle:
    model = load_model(folder)

    def ask(rows: list[Row], items: list[Any]) -> list[Prediction]:
        embeddings, predicates = [it.embedding for it in rows], [it.predicate for it in rows]
        return model.predictions(items, embeddings=embeddings, predicates=predicates)

    return Oracle(model.card.task, model.card.modality, model.card.classes, ask)


def of_project(api: Client, name: str) -> Oracle:
    project = api.get(project_path(name))
    modality = project["modality"] or "text"
    # One model answers the whole file, however many rounds end meanwhile.
    rounds = api.get(project_path(name, "/rounds"))["rounds"]
    number = rounds[0]["number"] if rounds else None

    def sent(row: Row, item: Any) -> Record:
        if modality == "image":
            item = base64.b64encode(item).decode()
        return {
            "record" if modality == "table" else modality: item,
            "embedding": row.embedding,
            "predicate": row.predicate,
        }

    def ask(rows: list[Row], items: list[Any]) -> list[Prediction]:
        given = list(map(sent, rows, items, strict=False))
        reply = api.post(project_path(name, "/predict"), items=given, round=number)
        return [Prediction.model_validate(each) for each in reply["predictions"]]

    return Oracle(project["task"], modality, [each["name"] for each in project["classes"]], ask)


def predict_file(
    path: Path, oracle: Oracle, reading: Mapping[str, Any], notes: list[str], counts: Counter[str]
) -> Iterator[Record]:
    """One record for each row, in order. `reading` holds fields of `ReadOptions`."""
    names = [TASKS[oracle.task].FIELD, *["subclass"] * (oracle.task == "single"), *SHARED_FIELDS]
    # Standard output may be carrying the rows.
    status = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
    with TemporaryDirectory() as scratch, status:
        options = ReadOptions(
            **reading,
            task=oracle.task,
            modality=oracle.modality,
            classes=tuple(oracle.classes),
            ignore_labels=True,
            pictures=Path(scratch),
        )
        for rows, items in _batches(read_rows(path, options, notes=notes), options):
            try:
                found = oracle.ask(rows, items)
            except Refusal as refusal:
                raise Refusal(f"{path.name}, from line {rows[0].line}: {refusal}") from refusal
            for row, item, prediction in zip(rows, items, found, strict=True):
                counts.update(items=1, unfamiliar=prediction.unfamiliar)
                shown = {"text": {"text": item}, "table": {"record": item}}.get(oracle.modality, {})
                said = prediction.model_dump()
                yield {"id": row.id, **shown, **{name: _rounded(said[name]) for name in names}}
            status.update(f"Predicted {counts['items']:,} items")


def _batches(rows: Iterable[Row], options: ReadOptions) -> Iterator[tuple[list[Row], list[Any]]]:
    pictures = options.pictures if options.modality == "image" else None
    pairs: Iterator[tuple[Row, Any]] = (
        (row, (pictures / row.text).read_bytes() if pictures else row.text) for row in rows
    )
    for batch in batches(pairs, lambda it: len(it[1]) + 20 * len(it[0].embedding or ())):
        items = [orjson.loads(it) if options.modality == "table" else it for _, it in batch]
        yield [row for row, _ in batch], items


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    return round(value, DECIMALS) if isinstance(value, float) else value


def write_jsonl(records: Iterable[Record]) -> Iterator[bytes]:
    return (orjson.dumps(each, option=orjson.OPT_APPEND_NEWLINE) for each in records)


def write_json(records: Iterator[Record]) -> Iterator[bytes]:
    for number, line in enumerate(write_jsonl(records)):
        yield (b"," if number else b'{"predictions": [') + line
    yield b"]}\n"


def write_csv(records: Iterator[Record]) -> Iterator[bytes]:
    """Each class's probability has a column."""

    def spread(record: Record) -> Record:
        chances = record.pop("probabilities")
        return record | {f"p({name})": chance for name, chance in chances.items()}

    rows = map(spread, records)
    headings = list(first := next(rows))
    yield from write_table(headings, ([*map(row.get, headings)] for row in chain([first], rows)))


WRITERS: dict[str, Callable[[Iterator[Record]], Iterator[bytes]]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
}
