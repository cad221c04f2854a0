"""Opening a file as text."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from goldloop.formats.rows import MAX_ROW_CHARACTERS, Unreadable, shown

# In order of preference. Curly quotes and accents in Windows-1252 are often valid Shift_JIS too,
# while Japanese read as Windows-1252 is invalid or plainly garbled.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp932"]
_MAX_CHAOS = 0.2  # charset-normalizer's own limit for text that looks garbled.
_SAMPLE_BYTES = 1 << 16
_NON_ASCII = bytes(range(128, 256))
_FIX = (
    "Save the file as UTF-8, or name its encoding with the encoding option "
    "(--encoding), such as cp1252, cp932 or gb18030."
)


class _ShortLines(io.FileIO):
    """Refuses a line that is too long before it is in memory. It looks once for each block."""

    run = 0

    def readinto(self, buffer: Any) -> int | None:
        count = super().readinto(buffer)
        block = bytes(buffer[: count or 0])
        self.run = 0 if b"\n" in block or b"\r" in block else self.run + len(block)
        if self.run > MAX_ROW_CHARACTERS:
            raise Unreadable(
                f"The file has a line of over {MAX_ROW_CHARACTERS:,} bytes. Give each item its own."
            )
        return count


@contextmanager
def open_text(path: Path, encoding: str | None, *, short_lines: bool = False) -> Iterator[TextIO]:
    """The file's text with its line ends untouched, and without a byte-order mark."""
    codec = _named(encoding) if encoding else _detected(path)
    raw = io.BufferedReader((_ShortLines if short_lines else io.FileIO)(path), _SAMPLE_BYTES)
    with io.TextIOWrapper(raw, "utf-8-sig" if codec == "utf-8" else codec, newline="") as file:
        try:
            yield file
        except UnicodeError:
            message = f"This is not valid {codec} text. {_FIX}"
            raise Unreadable(message, _first_bad_line(path, codec)) from None


def _named(encoding: str) -> str:
    try:
        "".encode(encoding)
        codec = codecs.lookup(encoding).name
    except LookupError, ValueError:
        raise Unreadable(f"There is no encoding called {shown(encoding)}. {_FIX}") from None
    # What Windows calls Shift_JIS has characters such as ① that the standard lacks.
    return "cp932" if codec == "shift_jis" else codec


def _detected(path: Path) -> str:
    # No threshold, so that valid UTF-8 stays a match however odd its text is.
    matches = from_bytes(
        _sample(path), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    fitting = [
        name
        for match in matches
        for name in match.could_be_from_charset
        if name.startswith("utf") or match.chaos < _MAX_CHAOS
    ]
    if not fitting:
        raise Unreadable(f"The file is not text in an encoding that Goldloop recognises. {_FIX}")
    return codecs.lookup(min(fitting, key=_ENCODINGS.index)).name


def _sample(path: Path) -> bytes:
    """The first lines that are not plain ASCII, since only those tell encodings apart."""
    with path.open("rb") as file:
        while (block := file.read(_SAMPLE_BYTES)) and block.isascii():
            pass
        block += file.read(_SAMPLE_BYTES)
        if b"\0" in block:  # UTF-16 cannot be cut at a line feed's byte.
            return block
        if file.read(1):
            block = block.rstrip(_NON_ASCII)  # End on a whole character.
    return b"\n".join(line for line in block.splitlines() if not line.isascii())


def _first_bad_line(path: Path, codec: str) -> int | None:
    """Decoding runs a block ahead of parsing, so the error itself does not tell the line."""
    escaped = re.compile("[\udc80-\udcff]")
    try:
        with path.open(encoding=codec, errors="surrogateescape", newline="") as file:
            return next((n for n, line in enumerate(file, 1) if escaped.search(line)), None)
    except UnicodeError:
        return None
