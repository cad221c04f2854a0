"""Reading a row's spans, from offsets or from a tag for each token."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from goldloop.formats.fields.values import parsed, string
from goldloop.formats.rows import Record, Row, Unreadable, note, shown

# Thai, Lao, Myanmar, Khmer, and the Chinese and Japanese scripts with their punctuation.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u31f0-\u31ff\u3400-\u9fff"
    "\uf900-\ufaff\uff01-\uff0f\uff1a-\uff20\uff61-\uff9f\U00020000-\U0003ffff"
)
TAG = re.compile(r"([BIESLU])-(.+)")

_NO_SPACE = re.compile(f"[{UNSPACED}\\s]")
_INSIDE_WORD = re.compile(f"[^\\W{UNSPACED}]{{2}}")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_SHAPE = 'Write spans like [{"start": 0, "end": 4, "label": "CLASS"}], and none as [].'
_OFFSETS = "Offsets count code points from 0, and the end is exclusive."


class _Span(NamedTuple):
    start: int
    end: int
    label: str
    quote: str | None = None  # The words that the file says are there.


def are_spans(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def read(
    value: object, column: str, row: Row, notes: list[str], *, trusted: bool
) -> list[Record] | None:
    """The spans of one answer, or None for a blank. Our own exports' offsets are `trusted`."""
    given = parsed(value)
    if isinstance(given, dict) and "entities" in given:
        given = given["entities"]
    if given is None:
        return None
    if not isinstance(given, list):
        raise Unreadable(f"{shown(column)} holds {shown(value)}, not spans. {_SHAPE}", row.line)
    spans = [_span(each, column, row.line) for each in given]
    if spans and not trusted and not row.text.isascii() and _ASTRAL.search(row.text):
        doccano = isinstance(given[0], list) or "start_offset" in given[0]
        spans = _in_code_points(spans, row, notes, doccano)
    return _checked(spans, row)


def predicate(value: object, text: str, line: int) -> tuple[int, int] | None:
    if (given := parsed(value)) is None:
        return None
    pair = [given.get("start"), given.get("end")] if isinstance(given, dict) else given
    if not isinstance(pair, list) or [type(each) for each in pair] != [int, int]:
        raise Unreadable(
            f'The predicate {shown(value)} is not a place in the text. Write it like {{"start": '
            '0, "end": 4} or [0, 4], or rename the column.',
            line,
        )
    _check_place("predicate", pair[0], pair[1], text, line)
    return pair[0], pair[1]


def strings(value: object, column: str, line: int) -> list[str]:
    """A row's tokens, or its tags."""
    given = parsed(value)
    if given is None:
        return []
    if not isinstance(given, list) or not all(isinstance(each, str) for each in given):
        raise Unreadable(
            f"{shown(column)} is not a list of strings. If it holds the numbers of tags, "
            'replace them with their names, such as "B-PER".',
            line,
        )
    string("".join(given), column, line)
    return given


def joined(tokens: Sequence[str]) -> str:
    """Tokens as a text, with no spaces in the scripts that have none."""
    tokens = [token for token in tokens if token]
    return "".join(tokens[:1]) + "".join(
        token if _NO_SPACE.search(before[-1] + token[0]) else f" {token}"
        for before, token in pairwise(tokens)
    )


def tagged(row: Row, tokens: Sequence[str], tags: Sequence[str]) -> list[Record]:
    """Spans from IOB1, IOB2, BIOES or BILOU tags. Any other tag marks its one token."""
    if len(tokens) != len(tags):
        raise Unreadable(
            f"This row has {len(tokens)} tokens and {len(tags)} tags. Give each token one tag.",
            row.line,
        )
    if "B" in tags and set(tags) <= {"B", "I", "O"}:
        tags = [tag if tag == "O" else f"{tag}-entity" for tag in tags]
    spans: list[_Span] = []
    end, open_label = 0, None
    for token, tag in zip(tokens, tags, strict=True):
        if (start := row.text.find(token, end)) < 0:
            raise Unreadable(
                f"The token {shown(token)} is not in the text at its turn. Correct it, or "
                "leave out the text, which is then made from the tokens.",
                row.line,
            )
        end = start + len(token)
        if (tag := tag.strip()) in ("O", "_", ""):
            open_label = None
            continue
        prefix, label = match.groups() if (match := TAG.fullmatch(tag)) else ("S", tag)
        if prefix in "IEL" and label == open_label:
            start = spans.pop().start
        spans.append(_Span(start, end, label))
        open_label = label if prefix in "BI" else None
    return _checked(spans, row)


def _span(given: object, column: str, line: int) -> _Span:
    fields, quote = given, None
    if isinstance(given, dict):
        label = next((given[k] for k in ("label", "labels", "type", "tag") if k in given), None)
        fields = [
            given.get("start", given.get("start_offset")),
            given.get("end", given.get("end_offset")),
            label[0] if isinstance(label, list) and len(label) == 1 else label,
        ]
        quote = given["text"] if isinstance(given.get("text"), str) else None
    if isinstance(fields, list) and len(fields) == 3:
        start, end, name = _offset(fields[0]), _offset(fields[1]), string(fields[2], column, line)
        if start is not None and end is not None and name.strip():
            return _Span(start, end, name.strip(), quote)
    raise Unreadable(
        f"{shown(given)} needs a whole-number start and end, and a label. {_SHAPE}", line
    )


def _offset(value: object) -> int | None:
    if type(value) is int:
        return value
    whole = re.fullmatch(r"([0-9]{1,9})(\.0)?", str(value))
    return int(whole[1]) if whole else None


def code_points(text: str) -> dict[int, int]:
    """Each offset in code points, by the same offset in UTF-16."""
    units = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    return {unit: point for point, unit in enumerate(units)}


def _in_code_points(spans: list[_Span], row: Row, notes: list[str], doccano: bool) -> list[_Span]:
    """Tools that run in a browser count an emoji as two. Convert only what is certain."""
    text, points = row.text, code_points(row.text)
    if not all(span.start in points and span.end in points for span in spans):
        return spans
    other = [span._replace(start=points[span.start], end=points[span.end]) for span in spans]
    if other == spans or not all(_fits(span, text) for span in other):
        return spans
    if not all(_fits(span, text) for span in spans):
        return other
    if all(span.quote for span in spans):
        return spans
    if all(_is_words(span, text) for span in other):
        if odd := next((span for span in spans if not _is_words(span, text)), None):
            if doccano:
                return other
            raise Unreadable(
                f"The span {odd.start}..{odd.end} marks {shown(text[odd.start : odd.end])}, so "
                f"its offsets seem to count an emoji or rare character as two (UTF-16). {_OFFSETS} "
                'Convert them, or give each span a "text" field with the words that it marks.',
                row.line,
            )
        note(
            notes if doccano else [],
            "Some spans follow an emoji or rare character. Their offsets were read as code "
            "points, so check them if the file comes from doccano, which counts those as two.",
        )
    return spans


def _fits(span: _Span, text: str) -> bool:
    return span.end <= len(text) and _matches_quote(span, text)


def _matches_quote(span: _Span, text: str) -> bool:
    if span.quote is None:
        return True
    # Label Studio quotes a line break as a backslash and an n.
    found, quoted = (
        s.replace("\\n", " ").split() for s in (text[span.start : span.end], span.quote)
    )
    return found == quoted


def _is_words(span: _Span, text: str) -> bool:
    marked = text[span.start : span.end]
    cuts = (text[max(edge - 1, 0) : edge + 1] for edge in (span.start, span.end))
    return marked == marked.strip() and not any(map(_INSIDE_WORD.match, cuts))


def _checked(spans: Sequence[_Span], row: Row) -> list[Record]:
    for span in spans:
        _check_place("span", span.start, span.end, row.text, row.line)
        if not _matches_quote(span, row.text):
            raise Unreadable(
                f"The span {span.start}..{span.end} marks {shown(row.text[span.start : span.end])}"
                f", but its text is given as {shown(span.quote)}. {_OFFSETS}",
                row.line,
            )
    ordered = sorted({span[:3] for span in spans})
    for (start, end, _), (next_start, next_end, _) in pairwise(ordered):
        if next_start < end:
            raise Unreadable(
                f"The spans {start}..{end} and {next_start}..{next_end} overlap. Keep one.",
                row.line,
            )
    return [{"start": start, "end": end, "label": label} for start, end, label in ordered]


def _check_place(what: str, start: int, end: int, text: str, line: int) -> None:
    if not 0 <= start < end <= len(text):
        raise Unreadable(
            f"The {what} {start}..{end} is empty, or lies outside the text's {len(text):,} "
            f"characters. {_OFFSETS}",
            line,
        )
    if text[start:end].isspace():
        raise Unreadable(f"The {what} {start}..{end} holds only white space. {_OFFSETS}", line)
