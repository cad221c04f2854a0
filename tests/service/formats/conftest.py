import pytest

from goldloop.errors import Refusal
from goldloop.formats import ReadOptions, read_rows


@pytest.fixture
def read(tmp_path):
    """The rows of a file with this content, stored under another name as an upload is."""

    def read(content, name="items.csv", **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(path, ReadOptions(**options), name=name))

    return read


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
