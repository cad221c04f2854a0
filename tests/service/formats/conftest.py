import io
import zipfile

import pytest
from PIL import Image

from goldloop.errors import Refusal
from goldloop.formats.reading import inspect, read_rows
from goldloop.formats.rows import ReadOptions


@pytest.fixture
def stored(tmp_path):
    """A file with this content, stored under another name as an upload is."""

    def stored(content):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return stored


@pytest.fixture
def read(stored):
    def read(content, name="items.csv", notes=None, **options):
        return list(read_rows(stored(content), ReadOptions(**options), name=name, notes=notes))

    return read


@pytest.fixture
def kind(stored):
    def kind(content, name="items.csv", **options):
        return inspect(stored(content), ReadOptions(**options), name=name)

    return kind


@pytest.fixture
def items(read):
    """Each row as (id, text, label, ...)."""
    return lambda *args, **options: [(r.id, r.text, *r.labels) for r in read(*args, **options)]


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def refusal(*args, **options):
        with pytest.raises(Refusal) as caught:
            read(*args, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def zip_of():
    """A zip of these files, by path."""

    def zip_of(files):
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        return out.getvalue()

    return zip_of


@pytest.fixture
def png():
    out = io.BytesIO()
    Image.new("RGB", (2, 2)).save(out, "PNG")
    return out.getvalue()
