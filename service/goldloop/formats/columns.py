"""Deciding which column is the text, the label and the id, for every format alike."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from goldloop.formats.rows import ReadOptions, Unreadable, class_key, listed, shown

Record = dict[str, Any]

# Every export has these fields, and a file that has them all is taken for one.
EXPORT_FIELDS = ("id", "text", "split", "tier", "label")


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


# For each role: the names that settle it, then names that count only without one of those.
_TEXT = (
    _names("text テキスト"),
    _names(
        "texts body content message sentence utterance review comment description document"
        " question query tweet feedback texte texto testo tekst"
        " 本文 文章 文 内容 メッセージ コメント 発話 質問 レビュー 問い合わせ内容 お問い合わせ内容"
    ),
)
_LABEL = (
    _names("label ラベル"),
    _names("labels class category intent sentiment topic target クラス カテゴリ カテゴリー 分類"),
)
_ID = (_names("id"), _names("uid uuid guid identifier itemid 識別子"))
_OTHER = _names("split tier embedding")
_KNOWN = _OTHER.union(*_TEXT, *_LABEL, *_ID)

_SEPARATORS = re.compile(r"[\s_\-\ufeff\u200b]+")
# A word, or two characters of a script that is written without spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\W\d_]+")
_PROSE_WORDS = 3


@dataclass(frozen=True)
class Columns:
    """The heading that plays each role, as the file spells it."""

    text: str
    label: str | None
    id: str | None
    split: str | None
    tier: str | None
    accepted: str | None
    confidence: str | None
    embedding: str | None
    extra: str | None
    exported: bool


def heading_key(heading: str) -> str:
    """The form in which headings are compared."""
    return _SEPARATORS.sub("", class_key(heading)) or heading.strip()


def known_headings(options: ReadOptions) -> frozenset[str]:
    """The keys of the headings that mark a row as the header."""
    named = (options.text_column, options.label_column, options.id_column)
    keys = {heading_key(name) for name in named if name and not name.isdecimal()}
    # A column given by number suggests no header, so a word like "question" is no longer enough.
    if options.text_column and options.text_column.isdecimal():
        return _TEXT[0] | _LABEL[0] | _ID[0] | keys
    return _KNOWN | keys


def option(role: str, example: str | None = None) -> str:
    """An option in words and as a flag, since CLI, API and browser show the same message."""
    value = f" {shlex.quote(shown(example)[1:-1])}" if example else ""
    return f"the {role} column option (--{role}-column{value})"


def is_prose(values: Sequence[object]) -> bool:
    """Whether a column holds varied running text, unlike codes, dates or class names."""
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    words = sum(len(_WORD.findall(text[:200])) for text in texts)
    return bool(texts) and words >= _PROSE_WORDS * len(texts) and 2 * len(set(texts)) > len(texts)


def choose_columns(
    headings: Sequence[str], sample: Sequence[Mapping[str, Any]], options: ReadOptions
) -> Columns:
    """Give each role its column, or say which option would settle it."""
    text = _named(headings, "text", options.text_column)
    label = _named(headings, "label", options.label_column)
    id_ = _named(headings, "id", options.id_column)
    if text is not None and text == label:
        raise Unreadable(
            f"{shown(text)} cannot be both the text and the label. "
            f"Change {option('text')} or {option('label')}."
        )
    free = {name: heading_key(name) for name in headings if name not in (text, label, id_)}

    def take(role: str, *ranks: frozenset[str]) -> str | None:
        for names in ranks or (frozenset([role]),):
            if found := [name for name, key in free.items() if key in names]:
                del free[_only(found, role)]
                return found[0]
        return None

    exported = set(EXPORT_FIELDS) <= {heading_key(name) for name in headings}
    if label is None and not options.ignore_labels:
        label = take("label", *_LABEL)
    if id_ is None:
        id_ = take("id", *_ID)
    split, tier, embedding, extra = take("split"), take("tier"), take("embedding"), take("extra")
    # Anyone's file may have columns with these two names, meaning something else.
    accepted = take("accepted") if tier else None
    confidence = take("confidence") if exported else None
    if text is None:
        text = take("text", _TEXT[0]) or _likely_text(free, headings, sample)
    if options.ignore_labels:
        label = None
    return Columns(text, label, id_, split, tier, accepted, confidence, embedding, extra, exported)


def _named(headings: Sequence[str], role: str, name: str | None) -> str | None:
    """The column that an option names, by heading or by position."""
    if not name:
        return None
    if name in headings:
        return name
    if found := [heading for heading in headings if heading_key(heading) == heading_key(name)]:
        return _only(found, role)
    if name.isdecimal() and len(name) < 6 and 1 <= int(name) <= len(headings):
        return headings[int(name) - 1]
    raise Unreadable(
        f"There is no column {shown(name)}. Set {option(role)} to one of {listed(headings)}."
    )


def _only(found: Sequence[str], role: str) -> str:
    if len(found) == 1:
        return found[0]
    fix = "Rename all but one."
    if role in ("text", "label", "id"):
        fix = f"Pick one with {option(role, found[0])}."
    raise Unreadable(f"The columns {listed(found)} could each be the {role}. {fix}")


def _likely_text(
    free: Mapping[str, str], headings: Sequence[str], sample: Sequence[Mapping[str, Any]]
) -> str:
    values = {name: [record.get(name) for record in sample] for name in free}
    found = [name for name, key in free.items() if key in _TEXT[1] or is_prose(values[name])]
    if not found:
        found = [
            name
            for name, key in free.items()
            if key not in _KNOWN and any(_has_letters(value) for value in values[name])
        ]
    if not found:
        raise Unreadable(
            f"None of the columns ({listed(headings)}) looks like the text. "
            f'Call one "text", or pick it with {option("text")}.'
        )
    return _only(found, "text")


def _has_letters(value: object) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, value))
