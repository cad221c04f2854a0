"""Writing a Hugging Face data set folder as a zip: Parquet for each split, and a card."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
import yaml

from goldloop.chunks import chunked
from goldloop.formats.exported import Export, rewound, zipped
from goldloop.formats.markdown import plain, table
from goldloop.formats.rows import Record
from goldloop.formats.writing.to_parquet import Groups, Typed, typed
from goldloop.words import counted

# Ours, and the Hub's names for them.
SPLITS = {
    "train": "train",
    "val": "validation",
    "diag": "diag",
    "challenge": "challenge",
    "test": "test",
}
ORIGINS = {
    "person": "People, in Goldloop",
    "import": "Imported files; Goldloop does not know who or what labelled them",
    "predictions": "Another model's imported predictions",
    "rule": "Rules",
    "model": "The project's own model",
}
TIERS = {
    "gold_verified": "Gold: checked by a reviewer, or imported as checked",
    "gold_free_variation": "Gold, with several right answers in `accepted`",
    "silver": "Silver: not checked",
    "silver_ambiguous": "Silver, and its sources disagree",
}
_BLOCK_ROWS, _BLOCK_IMAGES = 1_000, 20


@dataclass
class _Tally:
    # By split, origin and tier.
    items: Counter[tuple[str, str | None, str | None]] = field(default_factory=Counter)
    generated: Counter[str] = field(default_factory=Counter)
    excluded: int = 0

    def add(self, record: Record, export: Export) -> None:
        self.items[record["split"], record.get("origin"), record["tier"]] += 1
        self.excluded += bool(record.get("excluded"))
        # A table's `record` is by now empty or JSON, and its fields stand beside ours.
        own = {name: record.get(name) for name in export.own_columns}
        described = export.attributes(own | (record.get("extra") or {}))
        if "generated" in described or "seed" in described:
            self.generated[record["split"]] += 1

    def count(self, *wanted: str | None) -> int:
        return sum(n for key, n in self.items.items() if set(wanted) <= set(key))


def write_data_set(export: Export) -> Iterator[bytes]:
    tally, size = _Tally(), _BLOCK_IMAGES if export.kind.modality == "image" else _BLOCK_ROWS
    files: dict[str, IO[bytes]] = {}
    groups: dict[str, Groups] = {}
    with ExitStack() as opened:
        with typed(export) as items, ExitStack() as writing:
            schema = _schema(export, items)
            for block in chunked(items.records, size):
                parts = defaultdict(list)
                for record in block:
                    parts[record["split"]].append(record)
                    tally.add(record, export)
                for split, part in parts.items():
                    if split not in files:
                        files[split] = opened.enter_context(TemporaryFile())
                        groups[split] = Groups(files[split], schema)
                        writing.callback(groups[split].close)
                    groups[split].add(_columns(export, items, part))
        paths = {split: f"data/{name}.parquet" for split, name in SPLITS.items() if split in files}
        yield from zipped(
            [
                ("README.md", [_card(export, tally, paths).encode()]),
                *((path, rewound(files[split])) for split, path in paths.items()),
            ]
        )


def _numbers(export: Export) -> dict[str, int]:
    """Classes are numbered, as trainers expect, unless they are on spans."""
    classes = () if export.kind.task == "spans" else export.about.classes
    return {each.name: place for place, each in enumerate(classes)}


def _schema(export: Export, items: Typed) -> Any:
    types, features = dict(items.types), dict[str, Any]()
    if names := list(_numbers(export)):
        label = {"_type": "ClassLabel", "names": names}
        several = export.kind.task == "multilabel"
        types[export.answer] = pa.list_(pa.int64()) if several else pa.int64()
        # Every version of `datasets` reads a list in this form.
        features[export.answer] = {"_type": "Sequence", "feature": label} if several else label
    if export.kind.modality == "image":
        types["image"] = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
        features["image"] = {"_type": "Image"}
    return pa.schema(types, {"huggingface": json.dumps({"info": {"features": features}})})


def _columns(export: Export, items: Typed, records: list[Record]) -> dict[str, list[Any]]:
    columns, numbers = items.columns(records), _numbers(export)
    if numbers and export.kind.task == "multilabel":
        columns["labels"] = [it and [numbers[name] for name in it] for it in columns["labels"]]
    elif numbers:
        columns["label"] = [-1 if name is None else numbers[name] for name in columns["label"]]
    if export.kind.modality == "image":
        columns["image"] = [
            {"bytes": export.picture(each["digest"]), "path": posixpath.basename(each["image"])}
            for each in records
        ]
    return columns


def _card(export: Export, tally: _Tally, paths: dict[str, str]) -> str:
    about, kind = export.about, export.kind
    name = " ".join(filter(None, [about.project, about.release]))
    task = "token" if kind.task == "spans" else kind.modality.replace("table", "tabular")
    files = [{"split": SPLITS[split], "path": path} for split, path in paths.items()]
    header = {
        "pretty_name": name,
        "task_categories": [f"{task}-classification"],
        "tags": ["goldloop"],
        "configs": [{"config_name": "default", "data_files": files}],
    }

    def by_split(heading: str, meanings: dict[str, str]) -> str:
        rows = [
            [key, meaning.replace("`", ""), *(f"{tally.count(split, key):,}" for split in paths)]
            for key, meaning in meanings.items()
            if tally.count(key)
        ]
        return table([heading, "meaning", *map(SPLITS.__getitem__, paths)], rows)

    sizes = [
        [SPLITS[split], f"{tally.count(split):,}"]
        + [
            f"{n:,}"
            for n in (tally.count(split) - tally.count(split, None), tally.generated[split])
        ]
        for split in paths
    ]
    parts = [
        f"---\n{yaml.safe_dump(header, allow_unicode=True, sort_keys=False)}---",
        f"# {plain(name)}",
        f"{counted(tally.count(), 'item')}, exported from Goldloop. "
        "Load this folder with `datasets.load_dataset`.",
        table(["split", "items", "labelled", "generated"], sizes),
        " ".join(_remarks(export, tally)),
        "## Where the labels came from",
        by_split("origin", ORIGINS) or "No item has a label.",
        by_split("tier", TIERS),
        "## Test",
        " ".join(_of_test(export, "test" in paths)),
        "## Classes",
        table(
            ["class", "parent", "definition"],
            [(each.name, each.parent or "", each.definition) for each in about.classes],
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _remarks(export: Export, tally: _Tally) -> Iterator[str]:
    blank = "-1" if export.kind.task == "single" and export.about.classes else "null"
    yield f"The answer is in `{export.answer}`, which is {blank} for an item with no label."
    if export.kind.task == "spans":
        yield "Offsets are code points, and the end is exclusive."
    if tally.generated:
        yield "Generated items were made from other items, and were not observed."
    if tally.excluded:
        yield f"Marked `goldloop_excluded` in `extra`: {counted(tally.excluded, 'item')}."
    if export.about.chosen_by:
        yield f"These are only the items chosen by {', '.join(export.about.chosen_by)}."
    yield "Active learning picks hard items, so the labelled part of Train may not be typical."


def _of_test(export: Export, included: bool) -> Iterator[str]:
    when = "release" if export.about.release else "export"
    yield "Test is in this copy, and so is disclosed." if included else "Test is not in this copy."
    if export.about.disclosed:
        yield f"It had been exported or unsealed before this {when}: a score on it may flatter."
    else:
        yield f"It had never been exported or unsealed before this {when}."
