"""Reading a zip or folder of texts or tables: data files, the folder tree, or a text a file."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from goldloop.formats.fields.columns import Columns, Entry
from goldloop.formats.fields.inference import kind_of
from goldloop.formats.fields.records import SPLITS
from goldloop.formats.files.archives import Member, is_archive, located, open_members, unpacked
from goldloop.formats.files.decoding import open_text
from goldloop.formats.files.images import folders_of, some_paths
from goldloop.formats.files.layout import NoHeader
from goldloop.formats.files.tree import Tree, is_tree
from goldloop.formats.readers import is_parquet, read_entries, read_records, suffix_of
from goldloop.formats.rows import (
    MAX_ID_CHARACTERS,
    MAX_ROW_CHARACTERS,
    Kind,
    ReadOptions,
    Record,
    Row,
    Unreadable,
    note,
)
from goldloop.formats.tools import doccano, read_export
from goldloop.words import counted

# What describes a data set and is no part of it.
_ABOUT = re.compile(
    r"(readme|licen[cs]e|citation|changelog|requirements|dataset_(infos?|dict)|state|manifest"
    r"|classes|label_config)(\.\w+)?",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"(seed|sample|example|phrase|input)s?([ _]?text)?|シード|例文?", re.IGNORECASE
)
_BLANK = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # With any byte-order mark.
_LABEL = "\0label"  # No column of a file can have this name.

Build = Callable[[Iterable[Entry]], Iterator[Row]]


def holds_data(members: Sequence[Member], options: ReadOptions) -> bool:
    """Whether these are read as texts or tables. A list beside images describes them."""
    if not any(member.is_data and not _is_about(member) for member in members):
        return False
    if not any(member.is_image for member in members):
        return options.modality != "image"
    if options.modality:
        return options.modality != "image"
    return any(member.name.lower() == "seed.csv" for member in members)


def kind_in(path: Path, options: ReadOptions) -> Kind:
    with open_members(path) as members:
        return kind_of(_Bundle(members, options, []).entries(), options)


def read_bundle(path: Path, options: ReadOptions, notes: list[str], build: Build) -> Iterator[Row]:
    with open_members(path) as members:
        yield from _Bundle(members, options, notes).rows(build)


def parquet_files(path: Path, suffix: str) -> Iterator[tuple[Path, str | None]]:
    """The file if it is Parquet, or with their splits those of a zip that has no other data."""
    if is_parquet(path):
        yield path, None
    elif is_archive(path, suffix):
        with open_members(path) as members:
            files = [it for it in members if it.is_image or (it.is_data and not _is_about(it))]
            if all(suffix_of(member.name) == ".parquet" for member in files):
                for member in files:
                    with located(member), unpacked(member.open) as copy:
                        yield copy, _split_of(member)


def _is_about(member: Member) -> bool:
    return bool(_ABOUT.fullmatch(member.name)) or Tree.reads(member)


def _split_of(member: Member) -> str | None:
    """From a name such as train-00001.parquet, or else from a folder."""
    *folders, name = member.path.lower().split("/")
    for words in (re.findall("[a-z]+", name), folders[-1:], folders):
        if len(found := {SPLITS[word] for word in words if word in SPLITS}) == 1:
            return found.pop()
    return None


class _Bundle:
    def __init__(self, members: Sequence[Member], options: ReadOptions, notes: list[str]) -> None:
        self._options = options
        self._tree = Tree(members, options, notes) if is_tree(members) else None
        files = [member for member in members if member.is_data and not _is_about(member)]
        tables = [member for member in files if suffix_of(member.name) != ".txt"]
        self._files = files if self._tree else tables or files
        named = all(_split_of(replace(file, path=file.name)) for file in files)
        self._documents = not (self._tree or tables or named or len(files) == 1)
        read = {member.path for member in self._files}
        others = [it.path for it in members if it.path not in read and not _is_about(it)]
        if others:
            note(notes, f"Ignored {counted(len(others), 'other file')}: {some_paths(others)}.")

    def entries(self) -> Iterator[Entry]:
        for member, entries in self._parts():
            with located(member):
                yield from entries

    def rows(self, build: Build) -> Iterator[Row]:
        for member, entries in self._parts():
            split = member and not (self._tree or self._documents) and _split_of(member)
            with located(member):
                for row in build(_in_split(entries, split) if split else entries):
                    if self._tree and member:
                        self._tree.complete(row, member)
                    yield row
        if self._tree:
            self._tree.finish()

    def _parts(self) -> Iterator[tuple[Member | None, Iterator[Entry]]]:
        if self._documents:
            for member, (split, name) in zip(self._files, self._folders(), strict=True):
                yield member, self._document(member, split, name)
        elif self._is_doccano():
            tool = doccano.Doccano(self._options)
            yield None, read_export(tool, self._by_annotator, self._options)
        else:
            for member in self._files:
                yield member, self._seeds(member, self._tree) if self._tree else self._read(member)

    def _read(self, member: Member) -> Iterator[Entry]:
        options = self._options
        with unpacked(member.open) as path:
            yield from read_entries(path, suffix_of(member.name), options)

    def _seeds(self, member: Member, tree: Tree) -> Iterator[Entry]:
        """The folder gives the label, unless one of our exports had more to say."""
        label, given, columns = tree.label(member), None, None
        for line, record, found in self._unlabelled(member):
            if found is not given or columns is None:
                given, columns = found, replace(found, label=_LABEL, verbatim=True)
            own = record.pop("label", None) if found.exported else None
            record[_LABEL] = None if self._options.ignore_labels else own or label
            yield line, record, columns

    def _unlabelled(self, member: Member) -> Iterator[Entry]:
        """Seeds are often a bare list of sentences, or not written yet."""
        options, suffix = replace(self._options, ignore_labels=True), suffix_of(member.name)
        with unpacked(member.open) as path:
            if member.size < 100 and not path.read_bytes().strip(_BLANK):
                return
            try:
                yield from read_entries(path, suffix, options)
            except NoHeader as problem:
                if not problem.one_column:
                    raise
                for entry in read_entries(path, suffix, replace(options, text_column="1")):
                    if entry[0] > 1 or not _HEADING.fullmatch(entry[1]["column 1"].strip()):
                        yield entry

    def _folders(self) -> Iterable[tuple[str | None, str | None]]:
        return folders_of(self._files).values()

    def _document(self, member: Member, split: str | None, name: str | None) -> Iterator[Entry]:
        with unpacked(member.open) as path, open_text(path, self._options.encoding) as file:
            text = file.read(MAX_ROW_CHARACTERS)
        if not text.strip():
            raise Unreadable("This file has no text. Fill it in, or take it out.")
        label = None if self._options.ignore_labels else name
        record = {"text": text, "label": label, "split": split}
        record["file"] = member.path[-MAX_ID_CHARACTERS:]
        yield 1, record, Columns("text", "text", label="label", split="split", verbatim=True)

    def _is_doccano(self) -> bool:
        first = self._files[0]
        if (
            self._tree
            or _split_of(first)
            or suffix_of(first.name) not in (".jsonl", ".json", ".csv")
        ):
            return False
        try:
            return any(doccano.Doccano.wrote(row) for _, row in islice(self._by_annotator(), 1))
        except Unreadable:
            return False

    def _by_annotator(self) -> Iterator[tuple[int, Record]]:
        for member in self._files:
            who = PurePosixPath(member.name).stem
            # With shared annotation, one file has everyone's work.
            mark = {doccano.ANNOTATOR: None if who in ("all", "unknown") else who}
            with located(member), unpacked(member.open) as path:
                for line, record in read_records(path, suffix_of(member.name), self._options):
                    yield line, record | mark


def _in_split(entries: Iterable[Entry], split: str) -> Iterator[Entry]:
    """A file's name gives the split, unless it has a column for that."""
    given = columns = None
    for line, record, found in entries:
        if found is not given or columns is None:
            given, columns = found, replace(found, split=found.split or "\0split")
        if not found.split:
            record["\0split"] = split
        yield line, record, columns
