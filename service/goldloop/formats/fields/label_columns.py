"""Deciding which column holds the labels, or which columns are one class each."""

from collections.abc import Sequence
from dataclasses import dataclass

from goldloop.formats.fields.answers import are_indicators
from goldloop.formats.fields.headings import (
    LABEL,
    SEVERAL,
    SPANS,
    TABLE_LABEL,
    TAGS,
    TOKENS,
    heading_key,
    named,
    only,
    option,
)
from goldloop.formats.fields.spans import are_spans
from goldloop.formats.fields.values import is_blank, parsed
from goldloop.formats.rows import ReadOptions, Record, listed
from goldloop.words import class_key


class Free(dict[str, str]):
    """The headings that have no role yet, each with its key."""

    def matching(self, keys: frozenset[str]) -> list[str]:
        return [name for name, key in self.items() if key in keys]

    def take(self, role: str, *ranks: frozenset[str]) -> str | None:
        """The one column with a name of the best rank, which by default is the role's own."""
        for keys in ranks or (frozenset([role]),):
            if found := self.matching(keys):
                del self[only(found, role)]
                return found[0]
        return None

    def remove(self, *names: str | None) -> None:
        for name in names:
            if name is not None:
                self.pop(name, None)


@dataclass(frozen=True)
class Labels:
    label: str | None = None
    indicators: tuple[str, ...] = ()
    remark: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.label,) if self.label else self.indicators

    def are_tags(self, sample: Sequence[Record], tokens: str | None) -> bool:
        return bool(self.label and tokens and _holds_tags(self.label, tokens, sample))


def label_names(headings: Sequence[str], options: ReadOptions) -> list[str]:
    """The label column option names one column, or several with commas between them."""
    if not (given := options.label_column):
        return []
    if heading_key(given) in map(heading_key, headings):
        return [given]
    return [name.strip() for name in given.split(",") if name.strip()]


def named_labels(headings: Sequence[str], options: ReadOptions) -> Labels:
    found = [named(headings, "label", name) for name in label_names(headings, options)]
    return Labels(found[0]) if len(found) == 1 else Labels(None, tuple(filter(None, found)))


def holds_tokens(free: Free, sample: Sequence[Record]) -> bool:
    """Whether a column lists each text's tokens. It might instead count them."""
    return any(_is_flat(value) for name in free.matching(TOKENS) for value in _values(name, sample))


def find_labels(
    free: Free, sample: Sequence[Record], options: ReadOptions, *, table: bool, tokens: str | None
) -> Labels:
    if options.task == "spans" and (found := _span_column(free, sample, tokens, sure=True)):
        return Labels(found)
    if label := free.take("label", LABEL[0]) or _synonym(free, sample, options, table):
        return Labels(label)
    if not (options.task or table) and (found := _span_column(free, sample, tokens, sure=False)):
        return Labels(found)
    if options.task == "spans":
        return Labels()
    labels = _indicators(free, sample, options, table)
    if not labels.indicators and options.task == "multilabel":
        return Labels(label) if (label := free.take("label", SEVERAL)) else labels
    return labels


def _values(name: str, sample: Sequence[Record]) -> list[object]:
    return [parsed(row[name]) for row in sample if not is_blank(row.get(name))]


def _is_flat(value: object) -> bool:
    return isinstance(value, list) and bool(value) and not are_spans(value)


def _holds_tags(name: str, tokens: str, sample: Sequence[Record]) -> bool:
    pairs = [(parsed(row.get(name)), parsed(row.get(tokens))) for row in sample]
    alike = [
        isinstance(words, list) and len(words) == len(tags)
        for tags, words in pairs
        if isinstance(tags, list) and _is_flat(tags)
    ]
    # Under a heading that could also be a list of classes, the lengths have to bear it out.
    return heading_key(name) in TAGS[0] or 2 * sum(alike) > len(alike)


def _span_column(
    free: Free, sample: Sequence[Record], tokens: str | None, *, sure: bool
) -> str | None:
    for name in sorted(free.matching(SPANS), key=lambda name: free[name] != "spans"):
        values = _values(name, sample)
        if sure or not values or any(value == [] or are_spans(value) for value in values):
            return name
    for keys in TAGS if tokens else ():
        for name in free.matching(keys):
            if tokens and _holds_tags(name, tokens, sample):
                return name
    return None


def _synonym(free: Free, sample: Sequence[Record], options: ReadOptions, table: bool) -> str | None:
    if not table:
        return free.take("label", LABEL[1])
    if label := free.take("label", TABLE_LABEL):
        return label
    found = []
    for name in free.matching(LABEL[1] if "x" in free.values() else LABEL[1] | {"y"}):
        values = {class_key(str(value)) for value in _values(name, sample)}
        if options.classes:
            fits = not values or not values.isdisjoint(options.class_keys)
        else:
            fits = free[name] != "y" or 2 * len(values) <= len(sample)
        if fits:
            found.append(name)
    return only(found, "label") if found else None


def _indicators(free: Free, sample: Sequence[Record], options: ReadOptions, table: bool) -> Labels:
    """The 0/1 columns that are classes. Any file may have such columns that are not."""
    binary = [name for name in free if are_indicators([row.get(name) for row in sample])]
    filled = [name for name in binary if _values(name, sample)]
    several = options.task == "multilabel"
    found = []
    if options.classes:
        known = [name for name in binary if class_key(name) in options.class_keys]
        found = known if several or len(known) > 1 else []
    elif not table and len(filled) > 1 and (several or (not options.task and binary == list(free))):
        found = filled
    others = [name for name in filled if name not in found]
    remark = None
    if found and not options.classes:
        remark = f"The columns {listed(found)} were read as one class each."
    elif others and (found or several or not (table or options.task or len(others) == 1)):
        remark = (
            f"The 0/1 columns {listed(others)} were not read as classes. If they are, "
            f"list every class in {option('label')}, with commas between them."
        )
    return Labels(None, tuple(found), remark)
