"""Looking for something in all that a server keeps."""

import gzip
import io
import zipfile

from sqlalchemy import select

from goldloop.store.tables import Base


def _opened(data):
    yield data
    if data.startswith(b"\x1f\x8b"):
        yield from _opened(gzip.decompress(data))
    elif data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for name in archive.namelist():
            yield from _opened(archive.read(name))


def traces(site, *needles):
    """The columns and files that hold any of these words or bytes, SQLite's own included."""
    words = [each for each in needles if isinstance(each, str)]
    forms = [it.encode(kind) for it in words for kind in ("utf-8", "utf-16-le", "utf-32-le")]
    forms += [each for each in needles if isinstance(each, bytes)]
    found = set()
    with site.store.read() as session:
        for table in Base.metadata.sorted_tables:
            for row in session.execute(select(table)).mappings():
                for name, value in row.items():
                    data = value if isinstance(value, bytes) else str(value).lower().encode()
                    found |= {f"{table.name}.{name}" for form in forms if form in data}
    own = [*site.folder.glob("goldloop.db*"), *(site.folder / "store").rglob("*")]
    for path in filter(lambda it: it.is_file() and not it.name.endswith("-shm"), own):
        parts = [str(path).encode(), *_opened(path.read_bytes())]
        if any(form in part for part in parts for form in forms):
            found.add(str(path.relative_to(site.folder)))
    return found
