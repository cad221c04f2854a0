"""Reading the folder tree of a designed data set: grade/class/polarity/subclass/seed.csv."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from goldloop.formats.fields.records import SPLITS
from goldloop.formats.fields.values import is_blank, json_safe, storable
from goldloop.formats.files.archives import Member, located, unpacked
from goldloop.formats.files.decoding import open_text
from goldloop.formats.rows import (
    Answer,
    ClassNote,
    ReadOptions,
    Record,
    Row,
    Unreadable,
    listed,
    note,
)
from goldloop.words import class_key, counted

NONE_NAMES = ("none", "oos", "out_of_scope", "out of scope", "none of these", "該当なし", "なし")
MAX_DEFINITION_CHARACTERS = 2_000
UNLABELLED = ("unlabelled", "unlabeled")
SOURCES = ("seeds", "generated", "real", "synthetic")
POLARITIES = ("positive", "negative")
SCOPES = {"id": "in scope", "ood": "out of distribution"}
GRADE = re.compile(r"grade[ _-]?0?([1-9])|ungraded")
_WRAPPING = re.compile("|".join(["data", r"seed\d*", *SOURCES, *SPLITS]))


@dataclass(frozen=True)
class Place:
    """What a file's folders say of its items."""

    name: str | None = None  # The class's.
    negative: bool = False
    subclass: str | None = None
    grade: str | None = None
    scope: str | None = None
    source: str | None = None
    split: str | None = None

    @property
    def extra(self) -> Record:
        """Under the first of the headings that `attributes` knows."""
        fields = {"grade": self.grade, "scope": self.scope, "source": self.source}
        fields["subclass"] = self.full_name if self.negative else self.subclass
        fields["negative_of"] = self.name if self.negative else None
        return {heading: value for heading, value in fields.items() if value}

    @property
    def full_name(self) -> str:
        return "not " * self.negative + ": ".join(filter(None, [self.name, self.subclass]))


def is_tree(members: Sequence[Member]) -> bool:
    for member in members:
        folders = member.path.lower().split("/")[:-1]
        if folders and member.name.lower() in ("seed.csv", "seeds.csv"):
            return True
        if set(folders) & set(POLARITIES) and any(map(GRADE.fullmatch, folders)):
            return True
    return False


def place_of(folder: str) -> Place:
    parts = folder.split("/") if folder else []
    keys = [class_key(part) for part in parts]
    graded = [(n, match) for n, key in enumerate(keys) if (match := GRADE.fullmatch(key))]
    poles = [n for n, key in enumerate(keys) if n and key in POLARITIES]
    wrapped = next((n for n, key in enumerate(keys) if not _WRAPPING.fullmatch(key)), len(keys))
    if graded:
        start = graded[0][0] + 1
    elif poles:
        start = max(wrapped, poles[0] - 1 - (keys[poles[0] - 1] in SCOPES))
    else:
        start = max(wrapped, len(keys) - 2)
    above, below = keys[:start], parts[start + 1 :]
    scope = SCOPES[class_key(below.pop(0))] if below and class_key(below[0]) in SCOPES else None
    pole = class_key(below.pop(0)) if below and class_key(below[0]) in POLARITIES else None
    named = start < len(parts) and keys[start] not in UNLABELLED
    return Place(
        name=unquote(parts[start]).strip() if named else None,
        negative=named and pole == "negative",
        subclass=unquote("/".join(below)) or None,
        grade=graded[0][1][1] if graded else None,
        scope=scope,
        source=next((key for key in reversed(above) if key in SOURCES), None),
        split=next((SPLITS[key] for key in above if key in SPLITS), None),
    )


def none_among(names: Iterable[str]) -> str:
    by_key = {class_key(name): name for name in names}
    return next((by_key[key] for key in NONE_NAMES if key in by_key), "None")


class Tree:
    """The definitions, tags and pairs of a tree, to be given out to its rows."""

    def __init__(self, members: Sequence[Member], options: ReadOptions, notes: list[str]) -> None:
        if options.task == "spans":
            raise Unreadable("Its folders name classes, not spans. Choose another task (--task).")
        self._options, self._notes = options, notes
        self._places = {
            folder: place_of(folder) for folder in {posixpath.dirname(m.path) for m in members}
        }
        names = sorted({place.name for place in self._places.values() if place.name})
        self._none = none_among(options.classes or names)
        self._classes = tuple(self._class_notes(members, names))
        self._by_id: defaultdict[str, defaultdict[str, list[str]]]
        self._by_id = defaultdict(lambda: defaultdict(list))
        for member in members:
            if (name := member.name.lower()) in ("tag.json", "tags.json"):
                for id_, tag in _listed_in(member):
                    self._by_id[id_]["tags"].append(tag)
            elif name in ("pair.json", "pairs.json"):
                for pair, id_ in _listed_in(member):
                    self._by_id[id_]["pairs"].append(pair)
        self._unseen = dict.fromkeys(self._by_id)

    @staticmethod
    def reads(member: Member) -> bool:
        return bool(re.fullmatch(r"def\.md|(tag|pair)s?\.json", member.name.lower()))

    def label(self, member: Member) -> Answer | None:
        place = self._places[posixpath.dirname(member.path)]
        if not place.name or self._options.ignore_labels:
            return None
        if self._options.task == "multilabel":
            return [] if place.negative else [place.name]
        return self._none if place.negative else place.name

    def complete(self, row: Row, member: Member) -> None:
        place = self._places[posixpath.dirname(member.path)]
        extra = place.extra | self._by_id.get(row.id or "", {})
        if row.labels and row.labels[0] == place.subclass:
            del extra["subclass"]
        row.extra |= {k: v for k, v in extra.items() if is_blank(row.extra.get(k))}
        row.split = row.split or place.split
        row.classes, self._classes = self._classes, ()
        self._unseen.pop(row.id or "", None)
        if place.negative and row.labels == (self._none,):
            note(self._notes, f"Negatives were given the class {listed([self._none])}.")

    def finish(self) -> None:
        if unseen := self._unseen:
            count = counted(len(unseen), "id")
            note(self._notes, f"Tag.json or Pair.json has {count} of no item: {listed(unseen, 5)}.")

    def _class_notes(self, members: Sequence[Member], names: Sequence[str]) -> Iterator[ClassNote]:
        """A subclass goes by its own name, unless another class has one so called."""
        texts: defaultdict[Place, dict[str, None]] = defaultdict(dict)
        for name in names:
            texts[Place(name)] = {}
        for member in members:
            place = self._places[posixpath.dirname(member.path)]
            if member.name.lower() == "def.md" and place.name:
                text = _text_of(member).replace("\r\n", "\n").strip()
                texts[Place(place.name, place.negative, place.subclass)][text] = None
        several = self._options.task == "multilabel"
        negatives = any(place.negative for place in self._places.values())
        if negatives and not several and class_key(self._none) not in map(class_key, names):
            yield ClassNote(self._none)
        uses = Counter(class_key(it.subclass or it.full_name) for it in texts if not it.negative)
        for place, said in texts.items():
            name, parent = place.full_name, place.name if place.subclass else None
            if place.negative:
                parent = self._none
            elif place.subclass and uses[class_key(place.subclass)] == 1:
                name = place.subclass
            if not (place.negative and several):
                text = "\n\n".join(filter(None, said))
                if len(text) > MAX_DEFINITION_CHARACTERS:
                    limit = f"{MAX_DEFINITION_CHARACTERS:,} characters"
                    note(self._notes, f"The definition of {listed([name])} was cut to {limit}.")
                yield ClassNote(name, parent, text[:MAX_DEFINITION_CHARACTERS])


def _text_of(member: Member) -> str:
    with located(member), unpacked(member.open) as path, open_text(path, None) as file:
        return storable(file.read(), member.name, 1)


def _listed_in(member: Member) -> list[tuple[str, str]]:
    """Each key with each of its values."""
    text = _text_of(member)
    with located(member):
        line = None
        try:
            given = json_safe(json.loads(text or "{}"), member.name, 1)
        except (ValueError, RecursionError) as error:
            given, line = None, getattr(error, "lineno", None)
        if not isinstance(given, dict):
            raise Unreadable('This is not a JSON object of lists, like {"a": ["b", "c"]}.', line)
    return [
        (key.strip(), str(each).strip())
        for key, value in given.items()
        for each in (value if isinstance(value, list) else [value])
        if not is_blank(each)
    ]
