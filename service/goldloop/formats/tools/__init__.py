"""Reading another tool's export: its rows are gathered into one record for each item.

The file is read twice. The first pass counts each item's rows, so that the second holds an item
only until its last row has come.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Protocol
from urllib.parse import parse_qs, unquote

from goldloop.formats.fields.columns import Columns, Entry, choose_columns
from goldloop.formats.fields.headings import ID, TEXT, heading_key
from goldloop.formats.files.archives import IMAGE_SUFFIXES
from goldloop.formats.rows import ReadOptions, Record, Unreadable, sample_of
from goldloop.formats.tools.doccano import Doccano
from goldloop.formats.tools.label_studio import LabelStudio, LabelStudioFlat
from goldloop.formats.tools.prodigy import Prodigy

# One of these is near the start of any such export, which spares other files a closer look.
SIGNS = re.compile(
    rb'_task_hash|(?i:annotation[ _-]?id)|"(annotations|completions)"\s*:|\bComments\b'
    rb'|"data"\s*:\s*\{|"answer"\s*:\s*"(accept|reject|ignore)"'
)
SIGN_BYTES = 1 << 18
_ANSWERS = "\0answers"  # No column of a file can have this name.

Records = Callable[[], Iterable[tuple[int, Record]]]


class Tool(Protocol):
    name: str
    task: str | None  # If the answers' shapes would not tell it.
    remarks: list[str]

    def see(self, record: Record) -> None:
        """Look at a row in the first pass."""

    def key(self, record: Record) -> Hashable | None:
        """What the rows of one item share, if an item can have several."""

    def item(self, rows: Sequence[Record]) -> tuple[Record, list[Record]]:
        """The item's own fields, and its answers as our exports list them."""


def tool_of(record: Record, options: ReadOptions) -> Tool | None:
    for tool in (LabelStudio, LabelStudioFlat, Prodigy, Doccano):
        if tool.wrote(record):
            return tool(options)
    return None


def as_they_come(options: ReadOptions) -> ReadOptions:
    """Read as a table, every column comes as it is."""
    return replace(
        options,
        text_column=None,
        label_column=None,
        id_column=None,
        task=None,
        modality="table",
        ignore_labels=True,
    )


def read_export(tool: Tool, records: Records, options: ReadOptions) -> Iterator[Entry]:
    items = _items(tool, records)
    head = sample_of(items)
    columns = _columns([fields for _, fields, _ in head], tool, options)
    said = 0
    for line, fields, answers in chain(head, items):
        if columns.modality == "image" and isinstance(link := fields.get(columns.text or ""), str):
            fields[columns.text or ""] = _file_in(link)
        if len(tool.remarks) != said:
            said = len(tool.remarks)
            columns = replace(columns, remark=" ".join(tool.remarks))
        yield line, fields | {_ANSWERS: answers}, columns


def _items(tool: Tool, records: Records) -> Iterator[tuple[int, Record, list[Record]]]:
    awaited: Counter[Hashable] = Counter()
    open_: dict[Hashable, tuple[int, list[Record]]] = {}
    line = 0
    try:
        for line, record in records():  # noqa: B007
            tool.see(record)
            awaited[tool.key(record)] += 1
        for line, record in records():
            first, rows = open_.pop(key := tool.key(record), (line, []))
            rows.append(record)
            if key is None or len(rows) == awaited[key]:
                yield first, *tool.item(rows)
            else:
                open_[key] = first, rows
    except AttributeError, LookupError, TypeError:
        raise Unreadable(
            f"The file starts as an export of {tool.name}, and this row is not laid out like one. "
            "Export it again, or delete the row.",
            line,
        ) from None


def _columns(sample: Sequence[Record], tool: Tool, options: ReadOptions) -> Columns:
    headings = list(dict.fromkeys(name for fields in sample for name in fields))
    options = replace(options, label_column=None, ignore_labels=True)
    own = [name for name in headings if heading_key(name) not in ID[0]]
    links = [name for name in own if _is_image(sample[0].get(name))]
    if links and options.modality == "image":
        options = replace(options, text_column=options.text_column or links[0])
    elif links and not (options.text_column or any(heading_key(h) in TEXT[0] for h in own)):
        options = replace(options, modality=options.modality or "table")
        tool.remarks.append(
            "Images are not fetched, so the items hold only their links. To label the images, "
            "import a zip of them with this file in it."
        )
    elif not (options.modality or options.text_column) and not set(map(heading_key, own)) & (
        TEXT[0] | TEXT[1]
    ):
        nested = any(isinstance(value, dict) for fields in sample for value in fields.values())
        options = replace(options, modality="table" if nested else None)
    columns = choose_columns(headings, sample, options)
    return replace(columns, answers=_ANSWERS, task=tool.task)


def _is_image(value: object) -> bool:
    return isinstance(value, str) and _file_in(value).lower().endswith(IMAGE_SUFFIXES)


def _file_in(link: str) -> str:
    """The file that a tool's link to an image names."""
    place, _, query = link.partition("?")
    if "/local-files" in place:
        return parse_qs(query).get("d", [link])[0]
    if "://" in place or place.startswith("/data/upload/"):
        return unquote(place.rpartition("/")[2])
    return link
