"""Tries the limits on files, just inside and past them, each under a cap on memory and CPU time.

    python -m benchmarks.limits [WORD ...]

Words choose trials by name. It exits with 1 if any ends otherwise than it should.
"""

import gzip
import io
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import click

from goldloop.errors import Refusal
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import ReadOptions

MEMORY_BYTES = 2_000_000_000
SECONDS = {"read": 120, "refused": 15}
MB = 1_000_000
XML = "http://schemas.openxmlformats.org"
ODF = "urn:oasis:names:tc:opendocument:xmlns"


def written(content, path):
    path.write_text(content() if callable(content) else content, encoding="utf-8")


def sparse(size, path):
    path.write_text("text\n")
    os.truncate(path, size)


def gzipped(line, megabytes, path):
    block = gzip.compress(line * (MB // len(line)))
    path.write_bytes(gzip.compress(b"text,label\n") + block * megabytes)


def zipped(files, path, method=zipfile.ZIP_DEFLATED):
    """A file's content is text, bytes or an iterable of bytes."""
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files() if callable(files) else files.items():
            content = content.encode() if isinstance(content, str) else content
            with archive.open(name, "w") as member:
                member.writelines([content] if isinstance(content, bytes) else content)


def image(side, mode, kind, path):
    from PIL import Image

    Image.new(mode, (side, side)).save(out := io.BytesIO(), kind)
    zipped({f"a/a.{kind}": out.getvalue()}, path)


def workbook(rows, path, strings="<si><t>text</t></si>", styles=""):
    main = f'xmlns="{XML}/spreadsheetml/2006/main"'
    link = f"{XML}/officeDocument/2006/relationships"
    links = f'<Relationships xmlns="{XML}/package/2006/relationships"><Relationship Id="a" '
    head = '<row r="1"><c r="A1" t="inlineStr"><is><t>text</t></is></c>'
    head += '<c r="AD1" t="inlineStr"><is><t>label</t></is></c></row>'
    files = {
        "_rels/.rels": f'{links}Type="{link}/officeDocument" Target="xl/workbook.xml"/>'
        "</Relationships>",
        "xl/workbook.xml": f'<workbook {main} xmlns:r="{link}"><sheets>'
        '<sheet name="S" sheetId="1" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f'{links}Type="{link}/worksheet" '
        'Target="worksheets/sheet1.xml"/></Relationships>',
        "xl/sharedStrings.xml": f"<sst {main}>{strings}</sst>",
        "xl/styles.xml": f"<styleSheet {main}>{styles}</styleSheet>",
        "xl/worksheets/sheet1.xml": f"<worksheet {main}><sheetData>{head}{rows}</sheetData>"
        "</worksheet>",
    }
    zipped(files, path)


def far_cell(attributes, path):
    number = re.sub(r"\D", "", attributes)
    cells = f'<c r="A{number}"><v>1</v></c><c {attributes}><v>1</v></c>'
    workbook(f'<row r="2"><c r="A2"><v>2</v></c></row><row r="{number}">{cells}</row>', path)


def repeated_string(path):
    rows = "".join(f'<row><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(2, 50_000))
    workbook(rows, path, f"<si><t>{'a' * MB}</t></si>")


def repeated_cells(cell, path):
    spaces = " ".join(f'xmlns:{it}="{ODF}:{it}:1.0"' for it in ("office", "table", "text"))
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        '<table:table table:name="S"><table:table-row table:number-rows-repeated="90000">'
        '<table:table-cell table:number-columns-repeated="1000" office:value-type="string">'
        f"<text:p>{cell}</text:p></table:table-cell></table:table-row></table:table>"
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    files = {"mimetype": kind, "META-INF/manifest.xml": "<a/>", "content.xml": content}
    zipped(files, path, zipfile.ZIP_STORED)


def parquet(rows, size, path, beside=None):
    """One text, stored once in a dictionary."""
    import numpy as np
    import pyarrow as pa
    from pyarrow.parquet import write_table

    columns = {"text": pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["a" * size])}
    if beside:
        columns["more"] = pa.ListArray.from_arrays([0, beside], np.zeros(beside, bool))
    write_table(pa.table(columns), path, compression="zstd", store_schema=False)


def row(**fields):
    return json.dumps({"text": "Hi"} | fields)


def columns(count):
    return "".join(f"c{n}," for n in range(count - 1)) + "label\n" + "1," * (count - 1) + "1\n"


# Each name ends in the file's suffix.
TRIALS = {
    "read": {
        "5,000,000 rows.csv": partial(written, lambda: "text\n" + "Hi\n" * 5_000_000),
        "999 MB unpacked.csv.gz": partial(gzipped, b"a" * 49_997 + b",b\n", 999),
        "text of 100,000.jsonl": partial(written, row(text="a" * 100_000)),
        "id of 200.jsonl": partial(written, row(id="a" * 200)),
        "nested 50 deep.jsonl": partial(written, row(a=json.loads("[" * 50 + "]" * 50))),
        "99,000,000 characters.json": partial(
            written, lambda: json.dumps({"text": ["a" * 986] * 100_000})
        ),
        "5,000 columns.csv": partial(written, columns(5_000)),
        "79,900,000 pixels, RGBA.zip": partial(image, 8_940, "RGBA", "png"),
        "29,900,000 cells.xlsx": partial(far_cell, 'r="AD996000"'),
        "rows of 3,000,000 lists.jsonl": partial(
            written, lambda: ('{"text":"a","a":[' + "[]," * 3 * MB + "1]}\n") * 8
        ),
        "texts of 100,000.parquet": partial(parquet, 3_000, 100_000),
    },
    "refused": {
        "over 1 GB.csv": partial(sparse, 1_000 * MB + 1),
        "5,000,001 rows.csv": partial(written, lambda: "text\n" + "Hi\n" * 5_000_001),
        "50 GB unpacked.csv.gz": partial(gzipped, b"a,b\n", 50_000),
        "one line of 900 MB.csv.gz": partial(gzipped, b"a", 900),
        "one line of 900 MB of commas.csv.gz": partial(gzipped, b",", 900),
        "one line of 300 MB.txt": partial(written, lambda: "a" * 300 * MB),
        "one line of 300 MB.conll": partial(written, lambda: "a O\n" + "a " * 150 * MB),
        "one sentence of 200 MB.conll": partial(written, lambda: "a O\n" * 50 * MB),
        "text of 100,001.jsonl": partial(written, row(text="a" * 100_001)),
        "id of 201.jsonl": partial(written, row(id="a" * 201)),
        "nested 1,000,000 deep.jsonl": partial(written, '{"a":' * MB),
        "nested 1,000,000 deep.json": partial(written, "[" * MB),
        "101,000,000 characters.json": partial(
            written, lambda: json.dumps({"text": ["a" * 1_006] * 100_000})
        ),
        "33,000,000 empty lists.json": partial(written, lambda: '{"a":[' + "[]," * 33 * MB + "1]}"),
        "500,000 columns.csv": partial(written, partial(columns, 500_000)),
        "80,100,000 pixels.zip": partial(image, 8_950, "1", "png"),
        "900,000,000 pixels.zip": partial(image, 30_000, "1", "png"),
        "image of 101 MB.zip": partial(zipped, {"a.png": [bytes(MB)] * 101}),
        "1,000 times its size.zip": partial(zipped, {"a.csv": [bytes(MB)] * 201}),
        "500,001 files.zip": partial(
            zipped, lambda: ((f"{n}.png", b"") for n in range(500_001)), method=zipfile.ZIP_STORED
        ),
        "bzip2.zip": partial(zipped, {"a.csv": "text\nHi"}, method=zipfile.ZIP_BZIP2),
        "30,100,000 cells.xlsx": partial(far_cell, 'r="AD1004000"'),
        "last cell, written oddly.xlsx": partial(far_cell, 't="n" r="XFD1048576"'),
        "one string 50,000 times.xlsx": repeated_string,
        "200 MB of styles.xlsx": lambda path: workbook("", path, styles="<a/>" * 50 * MB),
        "90,000,000 repeated cells.ods": partial(repeated_cells, "a" * 100),
        "5,000,001 rows.parquet": partial(parquet, 5_000_001, 2),
        "one text of 9 MB 5,000 times.parquet": partial(parquet, 5_000, 9 * MB),
        "a list of 300,000,000.parquet": partial(parquet, 1, 2, beside=300 * MB),
    },
}


def make(wanted, name, path):
    TRIALS[wanted][name](Path(path))


def read(wanted, name, path):
    # Rows are counted as they come, so one too many takes as long to find as the rest to read.
    seconds = SECONDS["read" if name == "5,000,001 rows.csv" else wanted]
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    options = ReadOptions(pictures=Path(path).with_name("pictures"))
    try:
        outcome = f"read: {sum(1 for _ in read_rows(Path(path), options, name=name)):,} rows"
    except Refusal as refusal:
        outcome = f"refused: {str(refusal).removeprefix(name).lstrip(',: ')[:90]}"
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    print(f"{outcome} ({max(resource.getrusage(it).ru_maxrss for it in whose) // 1000:,} MB)")


@click.command(help=__doc__)
@click.argument("words", nargs=-1)
def main(words):
    wrong = 0
    for wanted, trials in TRIALS.items():
        for name in (it for it in trials if not words or any(word in it for word in words)):
            with tempfile.TemporaryDirectory() as folder:
                for step in ("--make", "--read"):
                    command = [
                        sys.executable,
                        "-m",
                        __spec__.name,
                        step,
                        wanted,
                        name,
                        f"{folder}/file",
                    ]
                    done = subprocess.run(command, capture_output=True, text=True)
                    if done.returncode:
                        break
            said = done.stdout.strip() or f"{step} exit {done.returncode} {done.stderr[-120:]!r}"
            wrong += not (right := said.startswith(wanted))
            print("ok   " if right else "WRONG", f"{name}: {said}", flush=True)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    if step := {"--make": make, "--read": read}.get("".join(sys.argv[1:2])):
        step(*sys.argv[2:])
    else:
        main()
