"""Writing the folder tree that `tree` reads."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED

from goldloop.formats.exported import Export, zipped
from goldloop.formats.files.tree import (
    GRADE,
    POLARITIES,
    SOURCES,
    UNLABELLED,
    Place,
    none_among,
    place_of,
)
from goldloop.formats.rows import ClassNote, Record
from goldloop.formats.writing.to_csv import write_csv

# What some file system, or the reader, would not take as it is.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f%/\\:*?"<>|]|^[.\s~_]|[.\s]$')
_DEVICE = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|thumbs\.db|desktop\.ini|def\.md|seed\.csv"
)
_MAX_FOLDER_BYTES = 240


def write_tree(export: Export) -> Iterator[bytes]:
    return zipped(_files(export), ZIP_DEFLATED)


def _files(export: Export) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Each file's path and blocks. Use them in turn."""
    classes = export.about.classes
    none = export.about.none_class or none_among(each.name for each in classes)
    parents = {each.name: each.parent for each in classes}
    tags, pairs = {}, defaultdict(list)
    offsets: defaultdict[str, array[int]] = defaultdict(lambda: array("Q"))
    homes: dict[str, str] = {}
    # Records come in any order, so they wait on disk until their folder's turn.
    with TemporaryFile() as spool:
        for record in export.records:
            extra = record.get("extra") or {}
            found = export.attributes(extra)
            folder = _folder(meant := _place(record, found, parents, none))
            if (place := place_of(folder)).name and folder not in offsets:
                home = _folder(replace(meant, subclass=None)).rpartition("/")[0]
                homes[place.name] = min(home, homes.get(place.name, home))
            homes.setdefault(Place(place.name, place.negative, place.subclass).full_name, folder)
            listed = {"tags": list(found.get("tag", ())), "pairs": list(found.get("pair", ()))}
            if listed["tags"]:
                tags[record["id"]] = listed["tags"]
            for pair in listed["pairs"]:
                pairs[pair].append(record["id"])
            # What the tree says is not said again, so that moving a file is enough to change it.
            said = place.extra | {name: values for name, values in listed.items() if values}
            rest = {k: v for k, v in extra.items() if k not in said or said[k] != v}
            implied = record.get("label") == place.name and not place.negative
            own = {"extra": rest, "label": None if implied else record.get("label")}
            offsets[folder].append(spool.tell())
            spool.write(json.dumps(record | own).encode() + b"\n")
        for folder in sorted(offsets):
            part = replace(export, records=_spooled(spool, offsets[folder]))
            yield f"{folder}/seed.csv", write_csv(part)
    for each in classes:
        if each.definition or each.parent or each.name not in (*homes, none):
            text = f"{each.definition}\n".lstrip()
            yield f"{_home(each, homes, none)}/def.md", [text.encode()]
    for name, lists in (("Tag.json", tags), ("Pair.json", dict(sorted(pairs.items())))):
        yield name, [f"{json.dumps(lists, ensure_ascii=False, indent=2)}\n".encode()]


def _place(
    record: Record, found: Mapping[Any, Sequence[str]], parents: Mapping[str, str | None], none: str
) -> Place:
    grade, subclass, source = (
        next(iter(found.get(k, ())), None) for k in ("grade", "subclass", "source")
    )
    name, other = record.get("label"), (record.get("extra") or {}).get("negative_of")
    if negative := name == none and isinstance(other, str) and bool(other.strip()):
        name = other
        subclass = (subclass or "").removeprefix(f"not {name}").removeprefix(": ")
    elif name and parents.get(name):
        name, subclass = parents[name], name
    grade = grade if GRADE.fullmatch(f"grade{grade}") else None
    return Place(name, negative, subclass, grade, source=source if source in SOURCES else None)


def _folder(place: Place) -> str:
    parts = ["data", place.source] if place.source else []
    parts.append(f"grade{place.grade}" if place.grade else "ungraded")
    if not place.name:
        return "/".join([*parts, UNLABELLED[0]])
    parts += [_escaped(place.name), POLARITIES[place.negative]]
    return "/".join([*parts, _escaped(place.subclass)] if place.subclass else parts)


def _escaped(name: str) -> str:
    def coded(text: str) -> str:
        return "".join(f"%{byte:02X}" for byte in text.encode())

    if name.lower() in UNLABELLED or _DEVICE.fullmatch(name.lower()):
        return coded(name[0]) + name[1:]
    # Of a name that is cut short, the row itself keeps the whole.
    safe = _UNSAFE.sub(lambda match: coded(match[0]), name)
    return safe.encode()[:_MAX_FOLDER_BYTES].decode(errors="ignore")


def _home(about: ClassNote, homes: Mapping[str, str], none: str) -> str:
    """The folder for a class's def.md: beside its first items, if it has any."""
    place = Place(about.name)
    if about.parent == none and about.name.startswith("not "):
        name, _, subclass = about.name.removeprefix("not ").partition(": ")
        place = Place(name, True, subclass)
    elif about.parent:
        place = Place(about.parent, False, about.name.removeprefix(f"{about.parent}: "))
    return homes.get(place.full_name) or _folder(place)


def _spooled(spool: IO[bytes], offsets: Iterable[int]) -> Iterator[Record]:
    for offset in offsets:
        spool.seek(offset)
        yield json.loads(spool.readline())
