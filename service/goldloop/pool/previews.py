"""What an import would make of a file, judged by its first rows. Nothing is stored."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Literal

from goldloop.errors import Refusal
from goldloop.formats.fields.context import GROUP
from goldloop.formats.readers import read_entries, read_records, suffix_of, tool_in
from goldloop.formats.reading import inspect
from goldloop.formats.rows import ReadOptions, Row, Unreadable, sample_of
from goldloop.formats.tools.label_studio import LabelStudio
from goldloop.pool.imports import ImportOptions
from goldloop.tasks import TASKS
from goldloop.values import View
from goldloop.words import class_key

# A request reads no more than this. Of a file of text, its start is enough.
MAX_BYTES = 20_000_000
READ_ROWS = 1_000
READ_IMAGES = 20
SHOWN_ROWS = 5
SHOWN_CHARACTERS = 300
SHOWN_HEADINGS = 500

# Every refusal that an option would cure names its flag.
_FLAG = re.compile(r"--(text-column|label-column|id-column|context-column|group-column|sheet)")


class PreviewOptions(ImportOptions):
    cut: bool = False
    """The file is only the start of a longer one. Any format made of lines can be cut anywhere."""


class PreviewRow(View):
    id: str | None
    text: str
    """Cut short. For an image it is the path, and for a record its JSON."""
    label: str | None
    """In words."""
    gold: bool
    split: str | None
    group: str | None
    context: dict[str, str] | None
    annotators: list[str]


class Preview(View):
    modality: str | None = None
    task: str | None = None
    """Null for a file with no labels."""
    headings: Sequence[str] = ()
    questions: Sequence[str] = ()
    """Of a Label Studio export. The label column is then one of these."""
    columns: dict[Literal["text", "label", "id", "split"], str | None] = {}  # noqa: RUF012
    read: int = 0
    """The rows that all this rests on."""
    classes: Sequence[str] = ()
    new_classes: Sequence[str] = ()
    """Those of them that the project lacks."""
    rows: Sequence[PreviewRow] = ()
    notes: Sequence[str] = ()
    problem: str | None = None
    """Why the import would be refused."""
    choose: str | None = None
    """The option that would settle that, such as `text_column`."""


def of(file: IO[bytes], name: str, options: PreviewOptions, reading: ReadOptions) -> Preview:
    preview, reading = Preview(), replace(reading, cut=options.cut)
    with _on_disk(file, cut=options.cut) as path:
        try:
            kind = inspect(path, reading, name=name)
            preview.modality, preview.task = kind.modality, kind.task
            reading = replace(reading, modality=kind.modality, task=kind.task)
            _read(preview, path, name, options, reading)
        except Refusal as refusal:
            preview.problem = str(refusal)
            if flag := _FLAG.search(preview.problem):
                preview.choose = (
                    flag[1].replace("-", "_").replace("context_column", "context_columns")
                )
        # With no header, a column is named by its number, which is no heading to offer.
        if preview.modality != "image" and "a header or an item" not in (preview.problem or ""):
            _find_columns(preview, path, name, reading)
            preview.questions = _questions(path, suffix_of(name), reading)
    return preview


@contextmanager
def _on_disk(file: IO[bytes], *, cut: bool) -> Iterator[Path]:
    data = file.read()
    if cut:
        # End on a whole line, or failing that on a whole character.
        wide = data.startswith(codecs.BOM_UTF16_LE)
        end = data.rfind(b"\n\0" if wide else b"\n") + 1
        data = data[: end + wide] if end > len(data) / 2 else data.rstrip(bytes(range(128, 256)))
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(data)
        yield path


def _read(
    preview: Preview, path: Path, name: str, options: PreviewOptions, reading: ReadOptions
) -> None:
    """What has been read stays in the preview if a later row is refused."""
    task, notes, shown = TASKS[reading.task or "single"], list[str](), list[PreviewRow]()
    found: dict[str, str] = {}
    preview.notes, preview.rows = notes, shown
    rows = options.rows(path, reading, name, notes)
    for row in islice(rows, READ_IMAGES if reading.modality == "image" else READ_ROWS):
        preview.read += 1
        if len(shown) < SHOWN_ROWS:
            shown.append(_view(row, options, reading))
        for each in (each for answer in row.labels for each in task.class_names(answer)):
            if (key := class_key(each)) not in found:
                found[key] = each
                preview.classes = [*preview.classes, each]
                if key not in reading.class_keys:
                    preview.new_classes = [*preview.new_classes, each]


def _view(row: Row, options: PreviewOptions, reading: ReadOptions) -> PreviewRow:
    describe = TASKS[reading.task or "single"].describe
    text = str(row.extra["file"]) if reading.modality == "image" else row.text
    return PreviewRow(
        id=row.id,
        text=_short(text),
        label=_short(describe(row.labels[0], row.text)) if row.labels else None,
        gold=bool(row.labels) and (row.gold or options.gold),
        split=row.split,
        group=_short(row.extra[GROUP]) if GROUP in row.extra else None,
        context=row.context and {name: _short(value) for name, value in row.context.items()},
        annotators=[each.annotator for each in row.opinions],
    )


def _short(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"


def _questions(path: Path, suffix: str, reading: ReadOptions) -> list[str]:
    if not isinstance(tool := tool_in(path, suffix, reading), LabelStudio):
        return []
    # Whatever is wrong with a row is the preview's problem already.
    with suppress(Unreadable, AttributeError, LookupError, TypeError):
        for _, record in islice(read_records(path, suffix, reading), READ_ROWS):
            tool.see(record)
    return [it for it in map(str, tool.questions()) if it.isprintable()][:SHOWN_HEADINGS]


def _find_columns(preview: Preview, path: Path, name: str, reading: ReadOptions) -> None:
    """Where a role is in doubt, the file is read as a plain table to get its headings."""
    plain = replace(
        reading, modality="table", task="single", text_column=None, label_column="1", id_column="1"
    )
    for attempt in (reading, plain):
        with suppress(Unreadable):
            entries = sample_of(read_entries(path, suffix_of(name), attempt))
            headings = dict.fromkeys(heading for _, record, _ in entries for heading in record)
            # A heading may hold half of a character, which no reply can.
            preview.headings = [each for each in headings if each.isprintable()][:SHOWN_HEADINGS]
            if entries and attempt is reading:
                found = entries[-1][2]
                label = found.label or found.answers or ",".join(found.indicators) or None
                text = found.text or found.tokens
                preview.columns = {
                    "text": text,
                    # A column that a reader adds has a name which no file can have.
                    "label": label and label.lstrip("\0"),
                    "id": found.id,
                    "split": found.split,
                }
            return
