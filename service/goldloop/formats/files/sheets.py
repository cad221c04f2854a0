"""Reading a workbook. A sheet becomes delimited text, so it behaves as its CSV would.

A small workbook can fill any memory, with one long text in every cell, and its library then ends
the process. So `workbooks` does the reading, in a process of its own.
"""

import json
import subprocess
import sys
import zipfile
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

from goldloop.formats.fields.columns import Entry
from goldloop.formats.files.archives import is_plain, open_zip
from goldloop.formats.files.decoding import open_text
from goldloop.formats.files.delimited import read_delimited
from goldloop.formats.rows import MAX_FILE_BYTES, MAX_WORKBOOK_MEMORY, ReadOptions, Unreadable

DAMAGED = 'This is not a workbook, or it is damaged. Save it again as xlsx or "CSV UTF-8".'
_COMMAND = (sys.executable, "-P", "-m", "goldloop.formats.files.workbooks")


def read_sheet(path: Path, options: ReadOptions) -> Iterator[Entry]:
    if zipfile.is_zipfile(path):
        _check_parts(path)
    with (
        NamedTemporaryFile() as copy,
        open_text(Path(copy.name), "utf-8", short_lines=True) as text,
    ):
        asked = json.dumps([str(path), copy.name, options.sheet, options.text_column])
        done = subprocess.run(_COMMAND, input=asked.encode(), capture_output=True)
        if done.returncode:
            raise Unreadable(
                f"This workbook is damaged, or takes over {MAX_WORKBOOK_MEMORY:,} bytes of memory "
                'to read. Save it as "CSV UTF-8".'
            )
        if problem := (said := json.loads(done.stdout)).get("problem"):
            raise Unreadable(problem)
        above, starts = said["above"], said["starts"]
        try:
            for line, record, columns in read_delimited(text, options):
                yield above + bisect_right(starts, line), record, columns
        except Unreadable as fault:
            fault.line = fault.line and above + bisect_right(starts, fault.line)
            raise


def _check_parts(path: Path) -> None:
    with open_zip(path) as archive:
        if (size := sum(info.file_size for info in archive.infolist())) > MAX_FILE_BYTES:
            raise Unreadable(
                f"This workbook unpacks to {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. "
                'Save it as "CSV UTF-8".'
            )
        if not all(map(is_plain, archive.infolist())):
            raise Unreadable(DAMAGED)
