import json

import pytest

from goldloop.errors import Refusal
from goldloop.formats.files import json_objects
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import MAX_ROW_BRACKETS, SAMPLE_MEMORY, sample_of

RECORDS = [{"id": "a", "text": "One\u2028{line}\n", "label": "x"}, {"id": "b", "text": "東京 😀"}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


@pytest.mark.parametrize("block", [3, 1000])
@pytest.mark.parametrize("name", ["items.jsonl", "items.json", "upload"])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("\n".join(LINES), [1, 2]),
        ("\ufeff" + "\r\n\r\n".join(LINES) + "\r\n", [1, 3]),
        (json.dumps(RECORDS), [1, 1]),
        (json.dumps(RECORDS, indent=2), [2, 7]),
        ("\n".join(json.dumps(record, indent=2) for record in RECORDS), [1, 6]),
    ],
)
def test_every_layout_gives_the_same_rows(read, monkeypatch, content, lines, name, block):
    monkeypatch.setattr(json_objects, "_BLOCK_CHARACTERS", block)
    rows = read(content, name)
    assert [(r.id, r.text) for r in rows] == [(r["id"], r["text"]) for r in RECORDS]
    assert [row.line for row in rows] == lines


def test_numbers_and_booleans_are_kept_as_typed(items):
    content = (
        '{"id": 0, "text": 42, "label": 0}\n{"id": 1e3, "text": "b", "label": false}\n'
        '{"id": 1.50, "text": "c", "label": NaN}\n{"id": null, "text": "d", "label": ["x"]}\n'
    )
    assert items(content, task="single") == [
        ("0", "42", "0"),
        ("1e3", "b", "false"),
        ("1.50", "c"),
        (None, "d", "x"),
    ]


def test_other_fields_are_kept_as_valid_json(read):
    (row,) = read('{"text": "a", "n": 1.5, "meta": {"far": [1e999, NaN, true]}}')
    assert row.extra == {"n": 1.5, "meta": {"far": [None, None, True]}}


@pytest.mark.parametrize(("field", "options"), [("label", {}), ("kind", {"label_column": "Kind"})])
def test_the_first_label_may_come_late(read, field, options):
    content = '{"text": "a"}\n' * 500 + json.dumps({"text": "b", field: "x"})
    assert read(content, **options)[-1].labels == ("x",)


def test_a_named_field_that_never_comes_is_refused(refusal):
    assert 'no column "kind"' in refusal('{"text": "a"}', label_column="kind")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"text": "open}', "quote is still open"),
        ('{"text": "a"', "not valid JSON"),
        ("{'text': 'a'}", "double quotes"),
        ('"just text"', "not a JSON object"),
        ('{"label": "x"}', "no text"),
        ('{"text": ["a"]}', "holds a list"),
        ('{"text": "a", "label": ["x", "y"]}', "several labels"),
        (r'{"text": "cut \ud83d"}', "half of a character"),
        (r'{"text": "a", "meta": {"k\u0000": 1}}', "NUL"),
        pytest.param('{"text": "a", "n": ' + "[" * 60 + "]" * 60 + "}", "nested", id="deep"),
        pytest.param('{"text": "a", "n": ' + "[" * 99_999, "too deep", id="very deep"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_cause(refusal, row, cause):
    message = refusal(
        f'{{"text": "first"}}\n{row}\n{{"text": "last"}}\n', "items.jsonl", task="single"
    )
    assert message.startswith("items.jsonl, line 2: ")
    assert cause in message


def test_an_array_cut_short_is_refused(refusal):
    assert "cut short" in refusal('[{"text": "a"},\n', "items.json")


@pytest.mark.parametrize("lists", [MAX_ROW_BRACKETS, 3_000_000])
def test_a_row_of_very_many_lists_is_refused(tmp_path, lists):
    row = '{"text": "a", "more": [' + "[]," * lists + "[]]}\n"
    (path := tmp_path / "rows.jsonl").write_text('{"text": "b"}\n' + row)
    with pytest.raises(Refusal, match=r"line 2.*200,000 lists"):
        list(read_rows(path))


def test_a_sample_of_large_rows_is_smaller():
    large = [(1, {"more": ["x" * (SAMPLE_MEMORY // 10)]})] * 300
    assert len(sample_of(iter(large))) == 10
    assert len(sample_of(iter([(1, {"text": "a"})] * 300))) == 200
