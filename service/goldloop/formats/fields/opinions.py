"""Rows that come with what each annotator said."""

from collections import Counter
from collections.abc import Sequence

from goldloop.formats.fields import answers, spans
from goldloop.formats.fields.columns import Columns
from goldloop.formats.fields.records import build_row, checked_id
from goldloop.formats.fields.values import parsed
from goldloop.formats.rows import Answer, Opinion, ReadOptions, Record, Row, Unreadable, shown
from goldloop.words import FIELDS


def build(
    line: int, record: Record, columns: Columns, options: ReadOptions, notes: list[str]
) -> Row:
    """`build_row`, for a record that may list answers."""
    if not columns.answers:
        return build_row(line, record, columns, options, notes)
    given = listed_answers(record.pop(columns.answers, None), line)
    row = build_row(line, record, columns, options, notes)
    if options.ignore_labels:
        return row
    last: dict[str, Answer | None] = {}
    gold, votes = [], []
    for each in given:
        answer = _answer(answer_in(each), row, columns, options, notes)
        if who := checked_id(each["annotator"], "annotator", line):
            last[who] = answer
        elif answer is not None:
            votes.append(answer)
        if each.get("gold") and answer is not None:
            gold.append(answer)
    row.opinions = tuple(Opinion(*each) for each in last.items())
    votes += [answer for answer in last.values() if answer is not None]
    if gold:
        row.labels, row.gold = tuple(_by_count(gold)), True
    elif not row.labels:
        row.labels = tuple(_by_count(votes)[:1])
    return row


def listed_answers(value: object, line: int) -> list[Record]:
    given = parsed(value) or []
    if isinstance(given, list) and all(isinstance(it, dict) and "annotator" in it for it in given):
        return given
    raise Unreadable(
        f"The answers {shown(value)} cannot be read. Write them like "
        '[{"annotator": "ana", "label": "billing"}], with null for a skip.',
        line,
    )


def answer_in(given: Record) -> object:
    return next((given[name] for name in FIELDS.values() if given.get(name) is not None), None)


def _answer(
    value: object, row: Row, columns: Columns, options: ReadOptions, notes: list[str]
) -> Answer | None:
    column = columns.answers or ""
    if value is None:
        return None
    if options.task == "spans":
        return spans.read(value, column, row, notes, trusted=columns.exported)
    names = value if isinstance(value, list) else [value]
    if options.task == "multilabel":
        return answers.several(names, column, "", options, row.line)
    return answers.one(names, column, options, row.line)


def _by_count(given: Sequence[Answer]) -> list[Answer]:
    """The distinct answers, commonest first. Of equals, the earliest comes first."""
    keys = list(map(answers.key, given))
    return [given[keys.index(key)] for key, _ in Counter(keys).most_common()]
