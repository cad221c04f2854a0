"""Deciding which column is the text, the label and the id, for every format alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from goldloop.formats.fields.answers import separators_in
from goldloop.formats.fields.headings import (
    FILE,
    ID,
    LABEL,
    TEXT,
    TOKENS,
    heading_key,
    is_export,
    named,
    option,
)
from goldloop.formats.fields.label_columns import (
    Free,
    Labels,
    find_labels,
    holds_tokens,
    named_labels,
)
from goldloop.formats.fields.text_columns import evident_text, likely_text
from goldloop.formats.fields.values import is_blank, parsed
from goldloop.formats.rows import ReadOptions, Record, Unreadable, listed, shown

# What pandas calls its row numbers after a file has been through it twice.
_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_0__")
_UNNAMED = re.compile(r"column \d+")
_LABEL_TWINS = ("", "s", "id", "name", "text", "code", "index", "encoded")


@dataclass(frozen=True)
class Columns:
    """The heading that plays each role, as the file spells it."""

    modality: str
    text: str | None = None  # For images, the file's name.
    tokens: str | None = None
    tagged: bool = False  # Whether `label` holds a tag for each token.
    label: str | None = None
    indicators: tuple[str, ...] = ()  # A 0/1 column for each class, in place of `label`.
    id: str | None = None
    split: str | None = None
    tier: str | None = None
    accepted: str | None = None
    confidence: str | None = None
    origin: str | None = None
    embedding: str | None = None
    extra: str | None = None
    predicate: str | None = None
    answers: str | None = None  # A list of what each annotator said.
    task: str | None = None  # If the format itself tells it.
    record: str | None = None  # In an export of a table, the item as an object.
    dropped: tuple[str, ...] = ()  # Columns of a table that are no part of the item.
    exported: bool = False
    verbatim: bool = False  # Whether a label's cell is one class name, whatever it looks like.
    separators: str = ""  # What may stand between the class names in a cell.
    remark: str | None = None  # A guess that the user should hear of.


# What a reader gives for each row: its line, its fields, and their roles.
Entry = tuple[int, Record, Columns]


def choose_columns(
    headings: Sequence[str],
    sample: Sequence[Record],
    options: ReadOptions,
    *,
    unheaded: str | None = None,
) -> Columns:
    """Give each role its column, or say which option would settle it."""
    text = None if options.modality == "table" else named(headings, "text", options.text_column)
    labels = named_labels(headings, options)
    id_ = named(headings, "id", options.id_column)
    if text is not None and text in labels.names:
        raise Unreadable(
            f"{shown(text)} cannot be both the text and the label. "
            f"Change {option('text')} or {option('label')}."
        )
    free = Free({name: heading_key(name) for name in headings})
    free.remove(text, id_, *labels.names)
    exported = is_export(headings)
    record = _exported_record(headings, sample) if exported and not text else None
    table = options.modality == "table" or bool(record and not options.modality)
    if options.modality == "image":
        text = text or _file_column(free, headings, exported)
    elif not table:
        text = text or free.take("text", TEXT[0])
    tokens = free.take("tokens", TOKENS) if not table and holds_tokens(free, sample) else None

    id_ = id_ or free.take("id", *ID)
    columns = Columns("text", id=id_, split=free.take("split"), embedding=free.take("embedding"))
    if answers := _answers_column(free, sample, exported):
        free.remove(answers)
        columns = replace(columns, answers=answers)
    index = [name for name in free if name == unheaded or _INDEX.fullmatch(name)]
    # Empty columns beside a table in a sheet. In a file with no header, all are called so.
    unnamed = [name for name in free if _UNNAMED.fullmatch(name)]
    if unheaded or len(unnamed) < len(free):
        index += [name for name in unnamed if all(is_blank(row.get(name)) for row in sample)]
    if not (text or tokens or table):
        # Labels are set aside first: they are not the text, and do not make a file a wide table.
        fields = {name: key for name, key in free.items() if key not in LABEL[0] | LABEL[1]}
        fields = {name: key for name, key in fields.items() if name not in index} or fields
        if options.modality == "text" or options.task == "spans" or not fields:
            text = likely_text(fields, headings, sample)
        else:
            text = evident_text(fields, sample)
            # Nested fields, such as another tool's annotations, may hold the text and the label.
            if text is None and _is_nested(sample):
                raise Unreadable(
                    f"None of the fields ({listed(headings)}) is the text, and some hold objects. "
                    'Give each row a "text" of its own. '
                    "To label whole records, use the modality option (--modality table)."
                )
        free.remove(text)
        table = text is None
    if not labels.names and (table or not options.ignore_labels):
        labels = find_labels(free, sample, options, table=table, tokens=tokens)
        free.remove(*labels.names)
    if table:
        columns = _of_table(columns, free, labels, index, sample, record, exported)
    else:
        columns = _of_items(columns, free, options, exported)
        tagged = bool(tokens) and labels.are_tags(sample, tokens)
        # Beside a text, tokens that have no tags are a column like any other.
        tokens = tokens if tagged or not text else None
        columns = replace(columns, text=text, tokens=tokens, tagged=tagged)
    if options.ignore_labels:
        return columns
    verbatim = exported and heading_key(labels.label or "") == "label"
    cells = [row.get(labels.label) for row in sample] if labels.label else []
    return replace(
        columns,
        label=labels.label,
        indicators=labels.indicators,
        verbatim=verbatim,
        separators="" if verbatim else separators_in(cells, options),
        remark=" ".join(filter(None, [labels.remark, columns.remark])) or None,
    )


def _of_items(columns: Columns, free: Free, options: ReadOptions, exported: bool) -> Columns:
    """The remaining roles in a file of texts or images."""
    tier = free.take("tier")
    spans = options.task == "spans" or (exported and not options.task)
    return replace(
        columns,
        modality=options.modality or "text",
        tier=tier,
        # Anyone's file may have columns with these two names, meaning something else.
        accepted=free.take("accepted") if tier else None,
        confidence=free.take("confidence") if exported else None,
        origin=free.take("origin") if exported else None,
        extra=free.take("extra"),
        predicate=free.take("predicate") if spans else None,
        exported=exported,
    )


def _of_table(
    columns: Columns,
    free: Free,
    labels: Labels,
    index: Sequence[str],
    sample: Sequence[Record],
    record: str | None,
    exported: bool,
) -> Columns:
    """The remaining roles in a table, where a column is ours in every row or in none."""
    tiers = (str(row.get(name)) for name, key in free.items() if key == "tier" for row in sample)
    ours = exported or any(tier.startswith(("gold_", "silver_")) for tier in tiers)
    tier = free.take("tier") if ours else None
    accepted = free.take("accepted") if ours else None
    confidence = free.take("confidence") if ours else None
    twins: list[str] = []
    if not record:
        stems = {"label", heading_key(labels.label or "label")}
        keys = {stem + ending for stem in stems for ending in _LABEL_TWINS}
        twins = [name for name, key in free.items() if key in keys]
    dropped = (*labels.names, *twins, *(() if record else index), tier, accepted, confidence)
    remark = f"Left out of the items, to keep the label hidden: {listed(twins)}." if twins else None
    return replace(
        columns,
        modality="table",
        tier=tier,
        accepted=accepted,
        origin=free.take("origin") if exported else None,
        record=record,
        dropped=tuple(filter(None, dropped)),
        exported=exported,
        remark=remark,
    )


def _answers_column(free: Free, sample: Sequence[Record], exported: bool) -> str | None:
    """Anyone's file may have a column of this name, as questions with their answers do."""
    if "answers" not in free:
        return None
    lists = [given for row in sample if (given := parsed(row.get("answers")))]
    firsts = [given[0] if isinstance(given, list) else None for given in lists]
    ours = all(isinstance(first, dict) and "annotator" in first for first in firsts)
    return "answers" if ours and (lists or exported) else None


def _is_nested(sample: Sequence[Record]) -> bool:
    values = (value for row in sample for value in row.values())
    return any(isinstance(value, dict) for value in values)


def _exported_record(headings: Sequence[str], sample: Sequence[Record]) -> str | None:
    values = (parsed(row.get("record")) for row in sample)
    fits = "record" in headings and all(v is None or isinstance(v, dict) for v in values)
    return "record" if fits else None


def _file_column(free: Free, headings: Sequence[str], exported: bool) -> str:
    for keys in (TEXT[0],) if exported else FILE:
        if found := [name for name, key in free.items() if key in keys]:
            name = found[0]
            if free[name] != "id":
                free.remove(name)
            return name
    raise Unreadable(
        f"None of the columns ({listed(headings)}) names the image files. "
        f'Call one "file_name", pick it with {option("text")}, or take this file out.'
    )
