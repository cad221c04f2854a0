"""Label Studio's exports: JSON with a task a row, and JSON-MIN and CSV with an annotation a row."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache

from goldloop.formats.fields.headings import (
    LABEL,
    SEVERAL,
    SPANS,
    TEXT,
    heading_key,
    named,
    only,
    option,
)
from goldloop.formats.fields.values import is_blank, parsed
from goldloop.formats.rows import SAMPLE_ROWS, ReadOptions, Record, Unreadable, listed, note, shown

_SPANS, _CHOICES = "labels", ("choices", "taxonomy", "rating")
_OWN = frozenset(
    [
        *("annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
        *("agreement", "was_cancelled", "ground_truth"),
    ]
)
_BY_KEY = {heading_key(name): name for name in (*_OWN, "id")}
# All that a task has before anyone has answered it.
_UNANSWERED = frozenset(["id", "data", "meta", "predictions"])


class LabelStudio:
    name = "Label Studio"
    task: str | None = None

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.remarks = options, list[str]()
        self.controls: dict[str, str] = {}  # The type of each, by name.

    @staticmethod
    def wrote(record: Record) -> bool:
        annotations = record.get("annotations", record.get("completions"))
        is_task = isinstance(annotations, list) or record.keys() <= _UNANSWERED
        return is_task and isinstance(record.get("data"), dict)

    def questions(self) -> list[str]:
        """What the label column option can name."""
        return list(self.controls)

    def see(self, record: Record) -> None:
        for annotation in _annotations(record):
            for result in _results(annotation):
                self.controls.setdefault(result["from_name"], result["type"].lower())

    def key(self, record: Record) -> Hashable | None:
        return None

    @cached_property
    def control(self) -> str | None:
        """The one question of the labelling form whose answers are read."""
        if self.options.ignore_labels or not self.controls:
            return None
        spans_first = self.options.task in (None, "spans")
        ranks = (_SPANS, *_CHOICES) if spans_first else (*_CHOICES, _SPANS)
        usable = [name for name, type_ in self.controls.items() if type_ in ranks]
        if not usable:
            raise Unreadable(
                f"Its annotations are {listed(dict.fromkeys(self.controls.values()))}, and "
                "Goldloop takes choices and spans of text. To take the items alone, ignore labels "
                "(--ignore-labels)."
            )
        best = min((self.controls[name] for name in usable), key=ranks.index)
        chosen = named(usable, "label", self.options.label_column) or only(
            [name for name in usable if self.controls[name] == best], "label"
        )
        if others := [name for name in self.controls if name != chosen]:
            note(
                self.remarks,
                f"The answers to {shown(chosen)} were read, and not those to {listed(others)}. "
                f"Pick another with {option('label')}.",
            )
        return chosen

    def item(self, rows: Sequence[Record]) -> tuple[Record, list[Record]]:
        (task,) = rows
        annotations = sorted(_annotations(task), key=_time) if self.control else []
        if self.controls.get(self.control or "") == _SPANS:
            self.task = "spans"
        answers = [self._answer(each, self._value(each)) for each in annotations]
        return {"id": task.get("id")} | task["data"], answers

    def _value(self, annotation: Record) -> list[object]:
        values = [it["value"] for it in _results(annotation) if it["from_name"] == self.control]
        if self.task == "spans":
            return values
        return [name for value in values for name in _names(value)]

    def _answer(self, annotation: Record, value: object) -> Record:
        who = annotation.get("completed_by", annotation.get("annotator"))
        if isinstance(who := parsed(who), dict):
            who = who.get("email") or who.get("id")
        skipped = _is_set(annotation, "was_cancelled") or _is_set(annotation, "skipped")
        return {
            # A bare number would read as a count wherever it is shown.
            "annotator": f"annotator {who}" if str(who).isdecimal() else who,
            "label": None if skipped else value,
            "gold": _is_set(annotation, "ground_truth"),
        }


class LabelStudioFlat(LabelStudio):
    """Here the answers stand among the task's own fields, and skips are mostly left out."""

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.sample: defaultdict[str, list[object]] = defaultdict(list)

    @staticmethod
    def wrote(record: Record) -> bool:
        keys = set(map(heading_key, record))
        named = keys >= {"id", "annotator", "annotationid"}
        return named and not keys.isdisjoint(("leadtime", "text"))

    def questions(self) -> list[str]:
        return list(self.sample)

    def see(self, record: Record) -> None:
        if is_blank((record := _as_exported(record)).get("annotation_id")):
            return
        for name, cell in record.items():
            if name in _OWN or name == "id" or is_blank(cell):
                continue
            if len(self.sample[name]) < SAMPLE_ROWS:
                self.sample[name].append(cell)
            if name not in self.controls and (type_ := _type_of(parsed(cell))):
                self.controls[name] = type_

    def key(self, record: Record) -> Hashable | None:
        # A task's own `id` field takes the place of Label Studio's, and may repeat.
        texts = (cell for name, cell in record.items() if name.casefold() == "text")
        return _as_exported(record)["id"], hash(next(texts, None))

    @cached_property
    def control(self) -> str | None:
        """One choice is a bare name, so a column of them has to be known some other way."""
        fields = {name: heading_key(name) for name in self.sample}
        if self.options.ignore_labels:
            return None
        if given := named(list(fields), "label", self.options.label_column):
            found = [given]
        else:
            keys = LABEL[0] | LABEL[1] | SPANS | SEVERAL | {"choice", "choices"}
            found = [name for name, key in fields.items() if key in keys]
        if not (found or self.controls):
            found = [name for name, key in fields.items() if key not in TEXT[0] | TEXT[1]]
            repeating = [
                n for n in found if len(set(map(str, self.sample[n]))) < len(self.sample[n])
            ]
            found = repeating or found
        for name in found:
            self.controls.setdefault(name, "choices")
        return super().control

    def item(self, rows: Sequence[Record]) -> tuple[Record, list[Record]]:
        control, answers, rows = self.control or "", [], list(map(_as_exported, rows))
        if self.controls.get(control) == _SPANS:
            self.task = "spans"
        for row in sorted(rows, key=_time):
            if control and not is_blank(row.get("annotation_id")):
                cell = row.get(control)
                value = parsed(cell) if _type_of(parsed(cell)) or is_blank(cell) else cell
                answers.append(self._answer(row, (value or []) if self.task else _names(value)))
        return {k: v for k, v in rows[0].items() if k not in _OWN and k != control}, answers


@lru_cache(maxsize=16)
def _own_spellings(headings: tuple[str, ...]) -> list[str]:
    own = (_BY_KEY.get(heading_key(name), name) for name in headings)
    return [name if it in headings else it for name, it in zip(headings, own, strict=True)]


def _as_exported(row: Record) -> Record:
    """A row as it was before someone tidied its headings, or pandas made annotator 1 into 1.0."""
    row = dict(zip(_own_spellings(tuple(row)), row.values(), strict=True))
    if number := re.fullmatch(r"(\d+)[.,]0", str(row.get("annotator"))):
        row["annotator"] = number[1]
    return row


def _annotations(task: Record) -> list[Record]:
    return list(task.get("annotations") or task.get("completions") or ())


def _results(annotation: Record) -> list[Record]:
    """All but relations, and choices that are about one region."""
    return [
        each
        for each in annotation.get("result") or ()
        if ("from_name" in each and ("start" in each["value"]) == (each["type"].lower() == _SPANS))
        or each.get("type") in ("hypertextlabels", "paragraphlabels")
    ]


def _time(annotation: Record) -> str:
    return str(annotation.get("updated_at") or "")


def _is_set(annotation: Record, mark: str) -> bool:
    return str(annotation.get(mark)).lower() in ("true", "1")


def _type_of(value: object) -> str | None:
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict):
        return None
    if "start" in first and _SPANS in first:
        return _SPANS
    return next((key for key in first if key in _CHOICES or key.endswith("labels")), None)


def _names(value: object) -> list[object]:
    """The classes that a value names. Of a path in a taxonomy, that is its end."""
    if isinstance(value, dict):
        if "taxonomy" in value:
            return _names([path[-1] for path in value["taxonomy"]])
        return _names(value.get("choices", value.get("rating")))
    if isinstance(value, list):
        return [name for each in value for name in _names(each)]
    # A choice may run over several lines of the form, and a class's name is one line.
    return [] if value is None else [" ".join(str(value).split())]
