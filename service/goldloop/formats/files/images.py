"""Reading a zip or folder of images, labelled by their folders or by a metadata file."""

import hashlib
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from goldloop.formats.fields import opinions
from goldloop.formats.fields.columns import Entry
from goldloop.formats.fields.inference import kind_of
from goldloop.formats.fields.records import SPLITS
from goldloop.formats.files import pictures
from goldloop.formats.files.archives import DAMAGE, Member, located, open_members, unpacked
from goldloop.formats.files.tree import UNLABELLED, Tree, is_tree
from goldloop.formats.readers import read_entries, suffix_of, tool_in
from goldloop.formats.rows import (
    MAX_ID_CHARACTERS,
    MAX_IMAGE_BYTES,
    ReadOptions,
    Row,
    Unreadable,
    listed,
    note,
    shown,
)
from goldloop.words import class_key, counted


def task_of(path: Path, options: ReadOptions) -> str | None:
    options = replace(options, modality="image")
    with open_members(path) as members:
        images = _images(members)
        for member in _metadata(members):
            with _entries(member, options) as entries:
                if task := kind_of(entries, options).task:
                    return "multilabel" if task == "spans" else task
            if _has_label_column(member, options):
                return None
    classes = is_tree(images) or any(name for _, name in folders_of(images).values())
    return "single" if classes and not options.ignore_labels else None


def read_images(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[Row]:
    with open_members(path) as members:
        images, metadata = _images(members), _metadata(members)
        by_folder = not options.ignore_labels and not any(
            _has_label_column(member, options) for member in metadata
        )
        folders = folders_of(images)
        unique = max(Counter(image.name for image in images).values()) == 1
        tree = Tree(members, options, notes) if is_tree(images) else None
        damaged, read = [], 0
        for image, row in _listed_first(images, metadata, options, notes):
            if (digest := _digest(image, options)) is None:
                damaged.append(image.path)
                continue
            split, name = folders[image.path]
            if tree:
                label = tree.label(image) if by_folder else None
                row.labels = row.labels if label is None else (label,)
            elif by_folder and name:
                row.labels = ([name] if options.task == "multilabel" else name,)
            # Annotators see the id, and a class folder in it would give the label away.
            row.id = row.id or (image.name if unique else image.path)[-MAX_ID_CHARACTERS:]
            row.text, row.split = digest, row.split or split
            row.extra["file"] = image.path
            if tree:
                tree.complete(row, image)
            read += 1
            yield row
    if not read:
        raise Unreadable(
            f"None of its images ({listed(damaged, 3)}) can be read. Save them as JPEG or PNG."
        )
    if damaged:
        count = counted(len(damaged), "image")
        note(notes, f"Left out {count} that cannot be read: {some_paths(damaged)}.")
    if tree:
        tree.finish()
    others = [it for it in members if not (it.is_image or it in metadata)]
    if unread := [it.path for it in others if not (tree and tree.reads(it))]:
        note(notes, f"Ignored {counted(len(unread), 'other file')}: {some_paths(unread)}.")


def some_paths(paths: Sequence[str]) -> str:
    """A long path keeps its end, which is the file's name."""
    return listed((path if len(path) <= 60 else f"...{path[-57:]}" for path in paths), 20)


def _images(members: Sequence[Member]) -> list[Member]:
    if not (images := [member for member in members if member.is_image]):
        raise Unreadable(
            "There are no images in it. A project of images takes JPEG, PNG and the like, and "
            "others take files such as CSV, xlsx or JSON Lines."
        )
    if large := next((image for image in images if image.size > MAX_IMAGE_BYTES), None):
        raise Unreadable(
            f"The image {shown(large.path)} has {large.size:,} bytes, and the limit is "
            f"{MAX_IMAGE_BYTES:,}. Scale it down, or take it out."
        )
    return images


def _digest(image: Member, options: ReadOptions) -> str | None:
    try:
        with image.open() as file:
            # Without a size, zipfile would inflate everything, whatever size was declared.
            data = file.read(image.size + 1)
    except DAMAGE:
        return None
    digest = hashlib.sha256(data).hexdigest()
    target = options.pictures / digest if options.pictures else None
    return digest if pictures.prepare(data, image.path, target) else None


def folders_of(images: Sequence[Member]) -> dict[str, tuple[str | None, str | None]]:
    """For each image, the split and the class that its folders name."""
    directories = {posixpath.dirname(image.path) for image in images}
    rest = {each: each.split("/") if each else [] for each in directories}
    splits: dict[str, str] = {}
    classes: dict[str, str] = {}
    while any(rest.values()):
        level = {each: parts.pop(0) for each, parts in rest.items() if parts}
        names = {class_key(name) for name in level.values()}
        named = {SPLITS[name] for name in names if name in SPLITS}
        # Beside "car" and "ship", a folder called "train" is a class.
        if not splits and (names.issubset([*SPLITS, *UNLABELLED]) or len(named) > 1) and named:
            for each, name in level.items():
                if split := SPLITS.get(class_key(name)):
                    splits[each] = split
                elif class_key(name) in UNLABELLED:
                    classes.setdefault(each, name)
        elif len(names) > 1 or len(level) < len(rest):
            classes = level | classes
    known = {
        each: name.strip() for each, name in classes.items() if class_key(name) not in UNLABELLED
    }
    places = {each: (splits.get(each), known.get(each)) for each in directories}
    return {image.path: places[posixpath.dirname(image.path)] for image in images}


def _metadata(members: Sequence[Member]) -> list[Member]:
    """Every file called metadata, since each split may have its own, or else the only list."""
    lists = [member for member in members if member.is_list]
    lists = lists or [it for it in members if suffix_of(it.name) == ".json" and _is_export(it)]
    named = [member for member in lists if member.name.lower().startswith("metadata.")]
    return named or (lists if len(lists) == 1 else [])


@contextmanager
def _entries(member: Member, options: ReadOptions) -> Iterator[Iterator[Entry]]:
    with located(member), unpacked(member.open) as path:
        yield read_entries(path, suffix_of(member.name), options)


def _is_export(member: Member) -> bool:
    with located(member), unpacked(member.open) as path:
        return bool(tool_in(path, ".json", ReadOptions()))


def _has_label_column(member: Member, options: ReadOptions) -> bool:
    with _entries(member, options) as entries:
        return any(it.label or it.indicators or it.answers for _, _, it in entries)


def _listed_first(
    images: Sequence[Member], metadata: Sequence[Member], options: ReadOptions, notes: list[str]
) -> Iterator[tuple[Member, Row]]:
    """Each image with its row of the metadata, then the images that have none."""
    index = _Index(images if metadata else ())
    done: set[str] = set()
    for member in metadata:
        missing, found = [], 0
        with _entries(member, options) as entries:
            for line, record, columns in entries:
                row = opinions.build(line, record, columns, options, notes)
                if columns.exported:
                    row.extra.pop("image", None)
                if image := index.find(row.text, posixpath.dirname(member.path), line):
                    done.add(image.path)
                    found += 1
                    yield image, row
                else:
                    missing.append(row.text)
            if missing and not found:
                raise Unreadable(
                    f"None of the images that it names ({listed(missing, 3)}) is here. "
                    "Give each one's path or file name. Links are not fetched."
                )
        if missing:
            count = counted(len(missing), "row")
            note(notes, f"Left out {count} whose image is not there: {some_paths(missing)}.")
    for number, image in enumerate(images, 1):
        if image.path not in done:
            yield image, Row(number, None, "", split=options.split)


class _Index:
    """Finds an image by its path, by the end of its path, or by its name without the suffix."""

    def __init__(self, images: Sequence[Member]) -> None:
        self._exact = {image.path: image for image in images}
        self._ends: dict[str, list[Member]] = {}
        for image in images:
            parts = image.path.casefold().split("/")
            ends = ["/".join(parts[n:]) for n in range(len(parts))]
            for end in (*ends, posixpath.splitext(parts[-1])[0]):
                self._ends.setdefault(end, []).append(image)

    def find(self, given: str, folder: str, line: int) -> Member | None:
        path = unicodedata.normalize("NFC", given.strip()).replace("\\", "/")
        if image := self._exact.get(posixpath.normpath(posixpath.join(folder, path))):
            return image
        # A path from the user's own disk has folders in front that the zip lacks.
        parts = posixpath.normpath(path).casefold().split("/")
        for n in range(len(parts)):
            found = self._ends.get("/".join(parts[n:]), [])
            if n:
                found = [image for image in found if image.path.count("/") == len(parts) - n - 1]
            if len(found) > 1:
                raise Unreadable(
                    f"{shown(given)} could be {listed([image.path for image in found], 3)}. "
                    "Give its whole path.",
                    line,
                )
            if found:
                return found[0]
        # Label Studio puts a code before the name of a file that was uploaded to it.
        bare = re.sub(r"^[0-9a-f]{8}-", "", parts[-1])
        return self.find(bare, folder, line) if bare != parts[-1] else None
