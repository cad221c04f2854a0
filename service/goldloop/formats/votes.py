"""Reading a file of votes: who said what of which item."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

from goldloop.formats.fields import answers, spans
from goldloop.formats.fields.headings import (
    ID,
    LABEL,
    SEVERAL,
    SPANS,
    TEXT,
    heading_key,
    named,
    only,
    option,
)
from goldloop.formats.fields.records import checked_id
from goldloop.formats.fields.values import is_blank, parsed, string
from goldloop.formats.files.archives import is_archive
from goldloop.formats.readers import read_entries, suffix_of, tool_in
from goldloop.formats.reading import inspect, read_rows
from goldloop.formats.rows import (
    MAX_ROWS,
    MAX_TEXT_CHARACTERS,
    SAMPLE_ROWS,
    Answer,
    ReadOptions,
    Record,
    Row,
    Unreadable,
    listed,
    refusing,
    sample_of,
    shown,
)
from goldloop.words import class_key, counted


def _with_ids(words: str) -> frozenset[str]:
    return frozenset(word + end for word in words.split() for end in ("", "id", "name"))


# For each role, groups of headings. One counts only where no earlier group has a match.
_HEADINGS = {
    "item": (
        _with_ids("item task 項目 アイテム タスク"),
        _with_ids("example instance sample unit hit object") | {"docid", "documentid", "textid"},
        *ID,
        _with_ids("question document doc image file tweet"),
    ),
    "annotator": (
        _with_ids("annotator worker rater coder labeler labeller 作業者 アノテーター"),
        _with_ids("user judge voter contributor performer 担当者") | {"completedby"},
        _with_ids("source reviewer person author model"),
    ),
    "label": (
        LABEL[0] | SPANS | {"labels"},
        frozenset(["answer", "vote", "response", "annotation", "judgment", "judgement", "回答"]),
        LABEL[1] | SEVERAL | {"choice", "rating", "prediction"},
    ),
}
_ANY_TEXT = "?" * MAX_TEXT_CHARACTERS
_DEFAULTS = ReadOptions()


@dataclass(slots=True)
class Vote:
    line: int
    item: str
    annotator: str
    answer: Answer


@dataclass(frozen=True)
class VoteFile:
    task: str
    votes: list[Vote]  # One for each item and annotator, in the order of the file.
    classes: dict[str, str]  # Each class's commonest spelling, by `class_key` and in its order.
    texts: dict[str, str]  # By item, where the file has them.
    notes: list[str]


def read_votes(
    path: Path,
    options: ReadOptions = _DEFAULTS,
    *,
    annotator_column: str | None = None,
    annotator: str | None = None,
    texts: Mapping[str, str] | None = None,
    name: str | None = None,
) -> VoteFile:
    """One row for each vote, or one for each item with a column for each annotator.

    `options.id_column` names the items' column. With `annotator`, every vote is that source's, and
    the file needs no column for it. `texts`, by item, are what spans are checked against.
    """
    name, notes = name or path.name, list[str]()
    # Read as a table, every column comes as it is.
    plain = replace(options, modality="table", task=None, id_column=None, ignore_labels=True)
    with refusing(name):
        if _lists_answers(path, suffix_of(name), plain, bool(annotator)):
            return _of_items(path, replace(options, ignore_labels=False), name, annotator)
        rows = ((line, record) for line, record, _ in read_entries(path, suffix_of(name), plain))
        head = sample_of(rows)
        if not head:
            raise Unreadable("The file has no votes. Add rows of item, annotator and label.")
        headings = list(dict.fromkeys(heading for _, record in head for heading in record))
        roles = _roles(headings, options, annotator_column, annotator, notes)
        own_texts: dict[str, str] = {}
        votes = _standing(_cast(chain(head, rows), roles, own_texts), notes)
        column = next(iter(roles.labels))
        task = options.task or _task_of(votes, column, options)
        if task == "spans":
            _read_spans(votes, column, own_texts | dict(texts or {}), notes)
        else:
            _read_classes(votes, column, replace(options, task=task))
    return VoteFile(task, votes, _classes(votes, task), own_texts, notes)


def _lists_answers(path: Path, suffix: str, options: ReadOptions, one_source: bool) -> bool:
    if is_archive(path, suffix) or tool_in(path, suffix, options):
        return True
    head = () if one_source else islice(read_entries(path, suffix, options), SAMPLE_ROWS)
    return any(columns.answers for _, _, columns in head)


def _of_items(path: Path, options: ReadOptions, name: str, annotator: str | None) -> VoteFile:
    """The votes in an export, ours or another tool's."""
    notes, texts, cast = list[str](), {}, []
    task = inspect(path, options, name=name).task or "single"
    for row in read_rows(path, replace(options, task=task), name=name, notes=notes):
        texts[item := row.id or row.text] = row.text
        said = [(annotator, label) for label in row.labels[:1]] if annotator else row.opinions
        cast += [Vote(row.line, item, who, answer) for who, answer in said]
    if not any(vote.answer is not None for vote in cast):
        raise Unreadable("No answer in it names its annotator. Export it with the annotators.")
    votes = _standing(cast, notes)
    return VoteFile(task, votes, _classes(votes, task), texts, notes)


@dataclass(frozen=True)
class _Roles:
    item: str
    text: str | None
    annotator: str | None
    labels: dict[str, str]  # Each column of answers, and whose they are if no column says.


def _roles(
    headings: Sequence[str],
    options: ReadOptions,
    annotator_column: str | None,
    annotator: str | None,
    notes: list[str],
) -> _Roles:
    given = {"item": options.id_column, "annotator": annotator_column}
    found = {role: named(headings, role, column) for role, column in given.items()}
    found["label"] = named(headings, "label", options.label_column)
    for role, groups in _HEADINGS.items():
        if not found[role] and not (role == "annotator" and annotator):
            found[role] = _column([h for h in headings if h not in found.values()], role, groups)
    free = [heading for heading in headings if heading not in found.values()]
    text = next((heading for heading in free if heading_key(heading) in TEXT[0]), None)
    item, who, label = found["item"] or text, found["annotator"], found["label"]
    if item and label and (who or annotator):
        if len({item, who, label}) < 3:
            raise Unreadable("The item, the annotator and the label each need their own column.")
        return _Roles(item, text, who, {label: annotator or ""})
    people = [heading for heading in free if heading != text]
    if item and not (label or who or annotator) and len(people) > 1 and _alike(people):
        notes.append(f"Each of these columns was read as one annotator: {listed(people)}.")
        return _Roles(item, text, None, {heading: heading for heading in people})
    role = "item" if not item else "label" if not label else "annotator"
    raise Unreadable(
        f"None of the columns ({listed(headings)}) is the {role}. Head one {shown(role)}, or "
        f"pick it with {option(role)}."
    )


def _column(headings: Sequence[str], role: str, groups: Iterable[frozenset[str]]) -> str | None:
    for group in groups:
        if found := [heading for heading in headings if heading_key(heading) in group]:
            return only(found, role)
    return None


def _alike(headings: Sequence[str]) -> bool:
    """Whether they differ only at the end, as `rater 1` and `rater 2` do."""
    return len({heading_key(heading).rstrip("0123456789")[:5] for heading in headings}) == 1


def _cast(
    rows: Iterable[tuple[int, Record]], roles: _Roles, texts: dict[str, str]
) -> Iterator[Vote]:
    """Votes with their answers still as the file has them."""
    for count, (line, record) in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise Unreadable(f"The file has more than {MAX_ROWS:,} rows. Divide it by item.", line)
        read = string if roles.item == roles.text else checked_id
        item = read(record.get(roles.item), roles.item, line)
        who = roles.annotator and checked_id(record.get(roles.annotator), roles.annotator, line)
        if not item or (roles.annotator and not who):
            blank = shown(roles.annotator if item else roles.item)
            raise Unreadable(f"This row has no {blank}. Fill it in, or delete the row.", line)
        if roles.text and (text := string(record.get(roles.text), roles.text, line)):
            texts[item] = text
        for column, owner in roles.labels.items():
            yield Vote(line, item, who or owner, record.get(column))


def _standing(cast: Iterable[Vote], notes: list[str]) -> list[Vote]:
    standing: dict[tuple[str, str], Vote] = {}
    people: dict[str, str] = {}
    spelled = cache(lambda name: people.setdefault(class_key(name), name))
    blank = given = 0
    for vote in cast:
        vote.annotator = spelled(vote.annotator)
        if is_blank(vote.answer):
            blank += 1
        else:
            given += 1
            standing[vote.item, vote.annotator] = vote
    if not standing:
        raise Unreadable(f"No row has a label. Fill them in, or set {option('label')}.")
    if blank:
        notes.append(f"Left out {counted(blank, 'blank answer')}.")
    if repeats := given - len(standing):
        notes.append(
            f"Left out {counted(repeats, 'earlier vote')} where someone answered an item again."
        )
    return list(standing.values())


def _task_of(votes: Sequence[Vote], column: str, options: ReadOptions) -> str:
    cells = {vote.answer for vote in votes if isinstance(vote.answer, str)}
    values = chain(cells, (vote.answer for vote in votes if isinstance(vote.answer, list | dict)))
    lists = [each for value in values if (each := answers.as_list(value, options)) is not None]
    if heading_key(column) in SPANS or any(map(spans.are_spans, lists)):
        return "spans"
    # A separator may be part of a name, unless the parts are answers by themselves too.
    separators, whole = answers.separators_in(cells, options), set(map(class_key, cells))
    parts = [answers.split_names(cell, separators, options) for cell in cells]
    joined = [each for each in parts if len(each) > 1]
    divides = any(whole.issuperset(map(class_key, each)) for each in joined)
    plural = heading_key(column) in SEVERAL | {"labels"}
    several = divides or (plural and (joined or lists)) or any(len(each) != 1 for each in lists)
    return "multilabel" if several else "single"


def _read_classes(votes: Sequence[Vote], column: str, options: ReadOptions) -> None:
    separators = answers.separators_in((vote.answer for vote in votes), options)
    seen: dict[str, Answer] = {}
    for vote in votes:
        if (key := repr(vote.answer)) not in seen:
            if options.task == "single":
                seen[key] = answers.one(vote.answer, column, options, vote.line)
            else:
                seen[key] = answers.several(vote.answer, column, separators, options, vote.line)
            if seen[key] is None:
                raise Unreadable(
                    f"{shown(vote.answer)} names no class. Name one, or leave it blank.", vote.line
                )
        vote.answer = seen[key]


def _read_spans(
    votes: Sequence[Vote], column: str, texts: Mapping[str, str], notes: list[str]
) -> None:
    for vote in votes:
        given = parsed(vote.answer)
        if vote.item not in texts and isinstance(given, list):  # No text to hold their words to.
            given = [each | {"text": None} if isinstance(each, dict) else each for each in given]
        row = Row(vote.line, vote.item, texts.get(vote.item, _ANY_TEXT))
        vote.answer = spans.read(given, column, row, notes, trusted=False)


def _classes(votes: Sequence[Vote], task: str) -> dict[str, str]:
    names: Iterable[Answer] = (vote.answer for vote in votes)
    if task != "single":
        names = (each["label"] if task == "spans" else each for v in votes for each in v.answer)
    found: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        found.setdefault(class_key(name), name)
    return dict(sorted(found.items()))
