"""doccano's exports. Its zip has a file for each annotator, with every item in each."""

from collections.abc import Hashable, Sequence

from goldloop.formats.fields.spans import are_spans, code_points
from goldloop.formats.fields.values import is_blank, parsed
from goldloop.formats.rows import ReadOptions, Record, note

ANNOTATOR = "\0annotator"  # Added to the rows of such a zip.
_ANSWERS = ("label", "labels", "entities", "cats")
_OWN = frozenset([*_ANSWERS, "relations", "Comments", ANNOTATOR])


class Doccano:
    name = "doccano"
    task: str | None = None

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.remarks = options, list[str]()
        self.order = _ANSWERS if options.task in (None, "spans") else ("cats", *_ANSWERS)

    @staticmethod
    def wrote(record: Record) -> bool:
        answered = not record.keys().isdisjoint(_ANSWERS)
        return answered and "id" in record and isinstance(parsed(record.get("Comments")), list)

    def see(self, record: Record) -> None:
        pass

    def key(self, record: Record) -> Hashable | None:
        return record["id"] if ANNOTATOR in record else None

    def item(self, rows: Sequence[Record]) -> tuple[Record, list[Record]]:
        fields = {name: value for name, value in rows[0].items() if name not in _OWN}
        if comments := [each for row in rows for each in _list(row.get("Comments"))]:
            fields["Comments"] = comments
        answers = []
        for row in rows:
            value = _list(next((row[name] for name in self.order if name in row), None))
            if are_spans(value):
                value = [_span(each, str(row.get("text", row.get("data")))) for each in value]
            if value:
                answers.append({"annotator": row.get(ANNOTATOR), "label": value})
        if not answers:
            note(
                self.remarks,
                "doccano writes an item with nothing to mark like one that nobody has seen, so "
                "both are unlabelled.",
            )
        return fields, answers


def _list(cell: object) -> list[object]:
    if isinstance(value := parsed(cell), list):
        return value
    return [] if is_blank(cell) else [*str(cell).split("#")]


def _span(given: object, text: str) -> object:
    """In code points, and quoting its words so that the offsets are not doubted again."""
    if isinstance(given, dict):
        given = [given["start_offset"], given["end_offset"], given["label"]]
    if not isinstance(given, list) or len(given) != 3:
        return given
    points = {} if text.isascii() else code_points(text)
    start, end = (points.get(edge, edge) for edge in given[:2])
    return {"start": start, "end": end, "label": given[2], "text": text[start:end]}
