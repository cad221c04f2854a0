"""Telling the task from the way a file's labels are written."""

from collections import Counter
from collections.abc import Iterable, Sequence

from goldloop.formats.fields import answers
from goldloop.formats.fields.columns import Columns, Entry
from goldloop.formats.fields.headings import LABEL, SPANS, heading_key
from goldloop.formats.fields.opinions import answer_in, listed_answers
from goldloop.formats.fields.spans import are_spans
from goldloop.formats.fields.values import is_blank
from goldloop.formats.rows import Kind, ReadOptions
from goldloop.words import class_key

# How many labels are looked at. They are sought to the end of the file.
_LABELS = 2_000


def kind_of(entries: Iterable[Entry], options: ReadOptions) -> Kind:
    modality, labelled = options.modality or "text", None
    values: list[object] = []
    for line, record, columns in entries:
        modality = columns.modality
        if options.task or options.ignore_labels or len(values) >= _LABELS:
            break
        if columns.task:
            return Kind(modality, columns.task)
        if any(not is_blank(record.get(name)) for name in columns.indicators):
            return Kind(modality, "multilabel")
        if columns.label and not is_blank(value := record.get(columns.label)):
            values.append(value)
            labelled = columns
        elif columns.answers:
            said = map(answer_in, listed_answers(record.get(columns.answers), line))
            values += [value for value in said if value is not None]
            labelled = columns if values else None
    return Kind(modality, _task(values, labelled, options) if labelled else options.task)


def _task(values: Sequence[object], columns: Columns, options: ReadOptions) -> str:
    heading = heading_key(columns.label or "")
    if columns.tagged or heading in SPANS:
        return "spans"
    if columns.verbatim and all(isinstance(value, str) for value in values):
        return "single"
    cells = {value.strip() for value in values if isinstance(value, str)}
    others = (value for value in values if not isinstance(value, str))
    lists = [answers.as_list(value, options) for value in (*cells, *others)]
    if any(map(are_spans, lists)):
        return "spans"
    # Other tools write a choice of one as a list, under a heading in the singular.
    sizes = {1 if each is None else len(each) for each in lists}
    if (sizes == {1} and heading in LABEL[0]) or (max(sizes) == 1 and not heading):
        lists = []
    if any(each is not None for each in lists) or _are_separated(cells, heading, options):
        return "multilabel"
    return "single"


def _are_separated(cells: set[str], heading: str, options: ReadOptions) -> bool:
    """Whether cells such as `a|b` list classes: their parts also turn up in other company."""
    separators = answers.separators_in(cells, options)
    sets = {
        frozenset(map(class_key, answers.split_names(cell, separators, options))) - {""}
        for cell in cells
    }
    if not (parts := {part for each in sets if len(each) > 1 for part in each}):
        return False
    prose = separators[-1] in ",，、"
    if heading == "labels" and not prose:
        return True
    counts = Counter(part for each in sets for part in each)
    recurring = sum(counts[part] > 1 or part in options.class_keys for part in parts)
    # "Yes" beside "Yes, partly" is half, and no list.
    return 2 * recurring >= len(parts) + prose
