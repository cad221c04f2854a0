import pytest

from goldloop.errors import Refusal
from goldloop.formats import reading
from goldloop.formats.reading import read_rows


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a.csv", "empty"),
        (b"\xef\xbb\xbf", "a.csv", "empty"),
        (b"\n \n", "a.csv", "no rows"),
        (b"id,text\n", "a.csv", "no rows"),
        (b"[]", "a.json", "no rows"),
        (b"PK\x03\x04\x14\x00", "a.xlsx", "CSV UTF-8"),
        (b"PK\x03\x04\x14\x00", "a.csv", "zip archive"),
        (b"%PDF-1.7", "a.pdf", "PDF"),
        (b"<!DOCTYPE html><html>", "a.csv", "HTML"),
        (bytes(range(256)) * 4, "a.bin", "not text"),
        ("text\nHello\n".encode("utf-16-le"), "a.csv", "--encoding utf-16-le"),
    ],
)
def test_a_file_with_nothing_to_read_says_why(refusal, content, name, cause):
    message = refusal(content, name)
    assert message.startswith(f"{name}: ")
    assert cause in message


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_FILE_BYTES"])
def test_a_file_past_a_limit_is_refused(refusal, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 2)
    assert "smaller files" in refusal("text\na\nb\nc\n")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(Refusal, match=r"gone\.csv: The file cannot be read"):
        list(read_rows(tmp_path / "gone.csv"))


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.conll"])
def test_an_endless_line_is_refused_before_it_is_held(refusal, name):
    assert "line of over 10,000,000 bytes" in refusal("text\n" + "," * 11_000_000, name)


def test_a_table_of_too_many_columns_is_refused(refusal):
    assert "limit is 20,000" in refusal("text" + ",a" * 20_000 + "\nHi" + ",1" * 20_000)
