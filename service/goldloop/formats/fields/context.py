"""The columns that an import names besides the usual roles: context to show, and the group."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from goldloop.formats.fields.headings import LABEL, SPANS, heading_key, option
from goldloop.formats.rows import ReadOptions, Record, Row, Unreadable, listed, shown

# Where an item keeps its group, whatever the column was called. An export has it in `extra`.
GROUP = "split_group"
MAX_CONTEXT_COLUMNS = 10
MAX_CONTEXT_CHARACTERS = 5_000
MAX_GROUP_CHARACTERS = 200
# JSON rows leave out what they lack, so a named field may take so many rows to turn up.
AWAITED_ROWS = 10_000


def with_context(
    rows: Iterable[Row], options: ReadOptions, context: str, group: str
) -> Iterator[Row]:
    """`context` lists headings with commas between them. Either may be empty."""
    names = [name for each in context.split(",") if (name := each.strip())]
    if len(names) > MAX_CONTEXT_COLUMNS:
        raise Unreadable(f"A card shows up to {MAX_CONTEXT_COLUMNS} context columns. Name fewer.")
    for name in names:
        if _tells_label(name, options):
            raise Unreadable(f"{shown(name)} holds the label, so it cannot be shown as context.")
    # By `heading_key`, the spellings so far.
    headings: dict[str, list[str]] = {}
    known: set[str] = set()
    keys, group_key = [heading_key(name) for name in names], heading_key(group)
    wanted = [("context", name) for name in names] + [("group", group)] * bool(group)

    def require_all() -> None:
        for role, name in wanted:
            if heading_key(name) not in headings:
                others = listed(each[0] for each in headings.values()) or "none"
                raise Unreadable(
                    f"{shown(name)} is not among the columns that {option(role)} can name, which "
                    f"leave out the text, the label, the id and the split. This file has {others}."
                )

    def cells(fields: Record, key: str) -> dict[str, str]:
        return {name: text for name in headings.get(key, ()) if (text := _text(fields.get(name)))}

    for count, row in enumerate(rows, 1):
        fields = json.loads(row.text) if options.modality == "table" else row.extra
        if not fields.keys() <= known:
            for name in (name for name in fields if name not in known):
                headings.setdefault(heading_key(name), []).append(name)
            known.update(fields)
        # A table's card has every field already.
        if options.modality != "table":
            found = (each for key in keys for each in cells(fields, key).items())
            row.context = {name: _cut(text) for name, text in found} or None
        for value in cells(fields, group_key).values() if group else ():
            row.extra[GROUP] = value[:MAX_GROUP_CHARACTERS]
        if count == AWAITED_ROWS:
            require_all()
        yield row
    require_all()


def _tells_label(name: str, options: ReadOptions) -> bool:
    """The label's twins are kept with an item, and so is the label itself if labels are ignored."""
    key, named = heading_key(name), (options.label_column or "").split(",")
    return (
        key.startswith(tuple(LABEL[0]))
        or key in map(heading_key, named)
        or (options.ignore_labels and not options.label_column and key in LABEL[1] | SPANS)
    )


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)


def _cut(text: str) -> str:
    return text if len(text) <= MAX_CONTEXT_CHARACTERS else f"{text[:MAX_CONTEXT_CHARACTERS]}…"
