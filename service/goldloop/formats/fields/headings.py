"""The headings that Goldloop knows, and finding a column by its heading."""

import re
import shlex
from collections.abc import Sequence

from goldloop.formats.rows import ReadOptions, Unreadable, listed, shown
from goldloop.words import FIELDS, class_key

MAX_HEADING_CHARACTERS = 200


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


# For each role: the names that settle it, then names that count only without one of those.
TEXT = (
    _names("text テキスト"),
    _names(
        "texts body content message sentence utterance review comment description document"
        " question query tweet feedback texte texto testo tekst"
        " 本文 文章 文 内容 メッセージ コメント 発話 質問 レビュー 問い合わせ内容 お問い合わせ内容"
    ),
)
LABEL = (
    _names("label ラベル"),
    _names("labels class category intent sentiment topic target クラス カテゴリ カテゴリー 分類"),
)
ID = (_names("id"), _names("uid uuid guid identifier itemid 識別子"))
SPANS = _names("spans entities")
TOKENS = _names("tokens words")
TAGS = (_names("nertags"), _names("tags ner labels label"), _names("postags upos pos"))
# In a project that takes several classes, these hold them too.
SEVERAL = _names("tags classes categories intents topics タグ")
# A table's other label-like headings, such as "category", are as likely to be fields.
TABLE_LABEL = _names("labels class target クラス 正解 目的変数")
FILE = (
    _names("filename ファイル名"),
    _names(
        "file filepath path image imagepath imagefile imagename img picture photo 画像 ファイル"
    ),
    _names("imageid name id"),
)
KNOWN = _names("split tier embedding spans tokens").union(*TEXT, *LABEL, *ID)

_SEPARATORS = re.compile(r"[\s_\-\ufeff\u200b]+")


def heading_key(heading: str) -> str:
    """The form in which headings are compared."""
    return _SEPARATORS.sub("", class_key(heading)) or heading.strip()


def known_headings(options: ReadOptions) -> frozenset[str]:
    """The keys of the headings that mark a row as the header."""
    named = (options.text_column, options.label_column, options.id_column)
    keys = {heading_key(name) for name in named if name and not name.isdecimal()}
    if options.label_column:
        several = options.label_column.split(",")
        keys.update(heading_key(name) for name in several if name and not name.isdecimal())
    if options.modality == "image":
        keys.update(FILE[0], FILE[1])
    # A column given by number suggests no header, so a word like "question" is no longer enough.
    if options.text_column and options.text_column.isdecimal():
        return TEXT[0] | LABEL[0] | ID[0] | keys
    return KNOWN | keys


def option(role: str, example: str | None = None) -> str:
    """An option in words and as a flag, since CLI, API and browser show the same message."""
    value = f" {shlex.quote(shown(example)[1:-1])}" if example else ""
    return f"the {role} column option (--{role}-column{value})"


def is_export(headings: Sequence[str]) -> bool:
    """A file that has the fields which every export has is taken for one."""
    keys = set(map(heading_key, headings))
    return (
        keys >= {"id", "split", "tier"}
        and not keys.isdisjoint(("text", "record"))
        and not keys.isdisjoint(FIELDS.values())
    )


def named(headings: Sequence[str], role: str, name: str | None) -> str | None:
    """The column that an option names, by heading or by position."""
    if not name:
        return None
    if name in headings:
        return name
    if found := [heading for heading in headings if heading_key(heading) == heading_key(name)]:
        return only(found, role)
    if name.isdecimal() and len(name) < 6 and 1 <= int(name) <= len(headings):
        return headings[int(name) - 1]
    raise Unreadable(
        f"There is no column {shown(name)}. Set {option(role)} to one of {listed(headings)}."
    )


def only(found: Sequence[str], role: str) -> str:
    if len(found) == 1:
        return found[0]
    fix = "Rename all but one."
    if role in ("text", "label", "id", "item", "annotator"):
        fix = f"Pick one with {option(role, found[0])}."
    if role == "text":
        fix += " To label whole records, use the modality option (--modality table)."
    raise Unreadable(f"The columns {listed(found)} could each be the {role}. {fix}")
