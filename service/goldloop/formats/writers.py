"""The formats of an export. Each writer streams, and `read_rows` takes back what it wrote.

Some of their libraries are slow to load, so a writer is imported only when it is used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from goldloop.words import FIELDS, MODALITIES

if TYPE_CHECKING:
    from goldloop.formats.exported import Export

# With its header, a worksheet has one row more.
MAX_SHEET_ROWS = 1_048_575


@dataclass(frozen=True)
class Writer:
    title: str
    # An output's name chooses the first format with its suffix.
    suffix: str
    media_type: str
    # As `module:function` in `writing/`. It takes an `Export`, and yields the file's bytes.
    function: str
    tasks: tuple[str, ...] = tuple(FIELDS)
    modalities: tuple[str, ...] = MODALITIES
    # Whether it may refuse a record, or have something to note, only after it has begun.
    late: bool = False
    most_rows: int | None = None
    # Whether it is the zip of a folder, which also holds the classes with their parents.
    folder: bool = False
    # Whether it holds each annotator's answers even if they are not asked for.
    answers: bool = False
    # What to tell whoever exports it.
    note: str = ""

    def write(self, export: Export) -> Iterator[bytes]:
        blocks: Iterator[bytes] = resolve_name(f"{__package__}.writing.{self.function}")(export)
        return blocks


WRITERS = {
    "jsonl": Writer("JSON Lines", "jsonl", "application/x-ndjson", "to_jsonl:write_jsonl"),
    "csv": Writer("CSV", "csv", "text/csv", "to_csv:write_csv"),
    "xlsx": Writer(
        "Excel",
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "to_sheet:write_sheet",
        late=True,
        most_rows=MAX_SHEET_ROWS,
    ),
    "parquet": Writer(
        "Parquet", "parquet", "application/vnd.apache.parquet", "to_parquet:write_parquet"
    ),
    "conll": Writer("CoNLL", "conll", "text/plain", "to_conll:write_conll", ("spans",), late=True),
    "huggingface": Writer(
        "Hugging Face data set", "zip", "application/zip", "to_hub:write_data_set", folder=True
    ),
    "tree": Writer(
        "Folder tree",
        "zip",
        "application/zip",
        "to_tree:write_tree",
        tasks=("single",),
        modalities=("text", "table"),
        folder=True,
    ),
    "label-studio": Writer(
        "Label Studio JSON",
        "json",
        "application/json",
        "to_label_studio:write_tasks",
        answers=True,
        note="Labels by rules and models are predictions, and slots are in `meta`. "
        "An import reads neither.",
    ),
    "label-studio-config": Writer(
        "Label Studio labelling config", "xml", "application/xml", "to_label_studio:write_config"
    ),
}
