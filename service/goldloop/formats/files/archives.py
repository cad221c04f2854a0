"""The files in a zip or a folder. No name from either is ever used as a path to write to."""

import gzip
import os
import re
import shutil
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkstemp
from typing import IO

from goldloop.formats.files.conll import CONLL_SUFFIXES
from goldloop.formats.rows import (
    MAX_FILE_BYTES,
    MAX_IMAGES,
    MAX_UNPACKED_BYTES,
    Unreadable,
    refusing,
    shown,
)

# HEIC and SVG cannot be read. They are here so that they are named, like a damaged image.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".avif", ".pbm", ".pgm", ".ppm", ".heic", ".heif", ".svg"),
)
LIST_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
DATA_SUFFIXES = (
    *LIST_SUFFIXES,
    ".json",
    ".parquet",
    ".xlsx",
    ".xls",
    ".ods",
    ".txt",
    *CONLL_SUFFIXES,
)
# What reading a damaged member raises.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError)

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1
_JAPANESE = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uff66-\uff9f]")
_OUTSIDE = re.compile(r"^/|^[A-Za-z]:/|(^|/)\.\.(/|$)")
# Images hardly compress, so a large zip that unpacks to this many times its size is not theirs.
_MAX_RATIO, _RATIO_FROM_BYTES = 100, 200_000_000
_MAX_DIRECTORY_BYTES = 100_000_000
_TOO_MANY = f"It holds over {MAX_IMAGES:,} files. Divide it into smaller ones."


@dataclass(frozen=True)
class Member:
    path: str  # With forward slashes.
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_image(self) -> bool:
        return self.path.lower().endswith(IMAGE_SUFFIXES)

    @property
    def is_list(self) -> bool:
        return self.path.lower().endswith(LIST_SUFFIXES) or self.name.lower() == "metadata.json"

    @property
    def is_data(self) -> bool:
        return self.path.lower().removesuffix(".gz").endswith(DATA_SUFFIXES)

    @property
    def is_read(self) -> bool:
        return self.is_image or self.is_data or self.name.lower() == "def.md"


@contextmanager
def located(member: Member | None) -> Iterator[None]:
    """Name the member in any fault that is found meanwhile."""
    try:
        yield
    except Unreadable as problem:
        if member and not problem.member:
            problem.member = member.path[-200:] if member.path.isprintable() else shown(member.path)
        raise


def is_archive(path: Path, suffix: str) -> bool:
    if path.is_dir():
        return True
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06") and not is_workbook(path, suffix)


def is_workbook(path: Path, suffix: str) -> bool:
    with path.open("rb") as file:
        start = file.read(100)
    if not start.startswith(b"PK\x03\x04"):
        return start.startswith(b"\xd0\xcf\x11\xe0")
    if suffix in _WORKBOOK_SUFFIXES or b"opendocument.spreadsheet" in start:
        return True
    with open_zip(path) as archive:
        return not {"xl/workbook.xml", "xl/workbook.bin"}.isdisjoint(archive.namelist())


def is_plain(info: zipfile.ZipInfo) -> bool:
    """Whether it can be read with no password, and expands no further than it says."""
    usual = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    return usual and not info.flag_bits & _ENCRYPTED_FLAG and info.header_offset >= 0


def open_zip(path: Path) -> zipfile.ZipFile:
    _check_directory(path)
    try:
        return zipfile.ZipFile(path)
    except DAMAGE:
        raise Unreadable("This zip archive is damaged or cut short. Make it again.") from None


@contextmanager
def unpacked(opener: Callable[[], IO[bytes] | gzip.GzipFile]) -> Iterator[Path]:
    """A temporary copy of a compressed file."""
    handle, name = mkstemp()
    try:
        try:
            with os.fdopen(handle, "wb") as copy, opener() as source:
                while block := source.read(1 << 20):
                    copy.write(block)
                    if copy.tell() > MAX_FILE_BYTES:
                        raise Unreadable(
                            f"It unpacks to over {MAX_FILE_BYTES:,} bytes, which is the limit. "
                            "Divide it into smaller files."
                        )
        except (*DAMAGE, gzip.BadGzipFile):
            raise Unreadable("This file is damaged. Compress it again.") from None
        yield Path(name)
    finally:
        Path(name).unlink()


@contextmanager
def open_members(path: Path) -> Iterator[list[Member]]:
    """The ordinary files in order of their paths: no links, and nothing hidden."""
    if path.is_dir():
        yield _checked(_in_folder(path))
        return
    with open_zip(path) as archive:
        members = _checked(_in_zip(archive))
        size = sum(member.size for member in members)
        if size > max(_RATIO_FROM_BYTES, _MAX_RATIO * path.stat().st_size):
            raise Unreadable(
                f"This zip unpacks to {size:,} bytes, over {_MAX_RATIO} times its size. "
                "Import its files one by one, or zip only images saved as PNG or JPEG."
            )
        yield members


def zip_folder(folder: Path, target: IO[bytes]) -> None:
    """Pack what an import would read. The same files always make the same bytes."""
    with refusing(folder.name), zipfile.ZipFile(target, "w") as archive:
        for member in _checked(_in_folder(folder)):
            if member.is_read:
                info = zipfile.ZipInfo(member.path)
                info.file_size = member.size
                with member.open() as source, archive.open(info, "w") as copy:
                    shutil.copyfileobj(source, copy)


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def _in_folder(folder: Path, prefix: str = "") -> Iterator[Member]:
    with os.scandir(folder) as entries:
        found = [entry for entry in entries if not _is_clutter(entry.name)]
    for entry in found:
        name = prefix + unicodedata.normalize(
            "NFC", os.fsencode(entry.name).decode(errors="replace")
        )
        if entry.is_dir(follow_symlinks=False):
            yield from _in_folder(Path(entry), f"{name}/")
        elif entry.is_file(follow_symlinks=False):
            yield Member(name, entry.stat().st_size, partial(_open_file, Path(entry)))


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _check_directory(path: Path) -> None:
    """zipfile loads the whole list of members, so look at its size first."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 66_000))
        tail = file.read()
    end = tail.rfind(b"PK\x05\x06")
    size = tail[end + 12 : end + 16] if end >= 0 else b""
    if end >= 76 and tail.startswith(b"PK\x06\x06", end - 76):
        size = tail[end - 36 : end - 28]
    if int.from_bytes(size, "little") > _MAX_DIRECTORY_BYTES:
        raise Unreadable(_TOO_MANY)


def _in_zip(archive: zipfile.ZipFile) -> Iterator[Member]:
    infos = archive.infolist()
    names = _names(infos)
    if "[Content_Types].xml" in names or names[:1] == ["mimetype"]:
        raise Unreadable("This is an Office document. Save its texts as CSV, or zip its images.")
    for info, name in zip(infos, names, strict=True):
        if _OUTSIDE.search(name):
            raise Unreadable(
                f"The entry {shown(name)} points outside the zip. Zip the folder again."
            )
        parts = [part for part in name.split("/") if part not in ("", ".")]
        link = stat.S_ISLNK(info.external_attr >> 16)
        if name.endswith("/") or link or not parts or any(map(_is_clutter, parts)):
            continue
        if info.flag_bits & _ENCRYPTED_FLAG:
            raise Unreadable("This zip has a password. Zip the folder again without one.")
        # zipfile cannot bound how far the other methods expand.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable("This zip has an unusual compression. Make it again with Deflate.")
        yield Member("/".join(parts), info.file_size, partial(archive.open, info))


def _names(infos: Sequence[zipfile.ZipInfo]) -> list[str]:
    """Unless a zip says UTF-8, its names are in its maker's encoding, which it does not record."""
    unmarked = [info.orig_filename for info in infos if not info.flag_bits & _UTF8_FLAG]
    raw, encoding = "\n".join(unmarked).encode("cp437"), "cp437"
    with suppress(UnicodeError):
        if _JAPANESE.search(raw.decode("cp932")):
            encoding = "cp932"
    with suppress(UnicodeError):
        raw.decode()
        encoding = "utf-8"
    names = (
        info.orig_filename
        if info.flag_bits & _UTF8_FLAG
        else info.orig_filename.encode("cp437").decode(encoding)
        for info in infos
    )
    return [unicodedata.normalize("NFC", name).replace("\\", "/").split("\0")[0] for name in names]


def _checked(found: Iterator[Member]) -> list[Member]:
    members: dict[str, Member] = {}
    for member in found:
        members[member.path] = member
        if len(members) > MAX_IMAGES:
            raise Unreadable(_TOO_MANY)
    size = sum(each.size for each in members.values() if each.is_read)
    if size > MAX_UNPACKED_BYTES:
        raise Unreadable(
            f"Its files come to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}. "
            "Divide them among several imports."
        )
    return [members[path] for path in sorted(members)]
