import codecs
import csv
import io
import itertools
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from goldloop.formats import WRITERS, Kind, class_key

AWKWARD = [
    "=1+1",
    "'",
    "-1",
    "+",
    "@",
    '"',
    ",",
    ";",
    "\t",
    "\r",
    "\n",
    " ",
    "\u2028",
    "text",
    "あ",
]
characters = st.characters(codec="utf-8", exclude_characters="\0")
strings = st.lists(st.sampled_from(AWKWARD) | characters, max_size=6).map("".join)
names = strings.map(str.strip).filter(bool)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | strings,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(strings, inner, max_size=2),
    max_leaves=3,
)
keys = strings | st.sampled_from(["label", "id", "extra", "embedding", "confidence"])


def record(**fields):
    blank = {"tier": None, "label": None, "accepted": None, "confidence": None, "extra": {}}
    return {"id": "1", "text": "Hello", "split": "train"} | blank | fields


@st.composite
def records(draw):
    labels = draw(st.lists(names, max_size=3, unique_by=class_key))
    tiers = [[None], ["silver", "silver_ambiguous", "gold_verified"], ["gold_free_variation"]]
    return record(
        id=draw(names),
        text=draw(strings.filter(str.strip)),
        split=draw(st.sampled_from(["train", "val", "diag", "challenge", "test"])),
        tier=draw(st.sampled_from(tiers[min(len(labels), 2)])),
        label=labels[0] if labels else None,
        accepted=labels if len(labels) > 1 else None,
        confidence=draw(st.none() | st.floats(0, 1)),
        extra=draw(st.dictionaries(keys, values, max_size=3)),
    )


def export(kind, records):
    return b"".join(WRITERS[kind].write(records, Kind("text", "single")))


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(written=st.lists(records(), min_size=1, max_size=4))
def test_export_then_import_changes_nothing(read, kind, written):
    rows = read(export(kind, written), f"export.{kind}")
    for row, sent in zip(rows, written, strict=True):
        assert (row.id, row.text, row.split) == (sent["id"], sent["text"], sent["split"])
        assert list(row.labels) == (sent["accepted"] or list(filter(None, [sent["label"]])))
        assert row.gold == (sent["tier"] or "").startswith("gold_")
        assert row.extra == sent["extra"]


def test_json_lines_leave_out_only_the_optional_fields():
    lines = export("jsonl", [record(), record(confidence=0.0, extra={"a": 1})]).splitlines()
    plain = {"id": "1", "text": "Hello", "split": "train", "tier": None, "label": None}
    assert list(map(json.loads, lines)) == [plain, plain | {"confidence": 0, "extra": {"a": 1}}]


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-A1", "@SUM(A1)", "＝1+1"])
def test_a_formula_stays_text_in_a_spreadsheet(items, formula):
    content = export("csv", [record(id=formula, text=formula, label=formula)])
    assert content.startswith(codecs.BOM_UTF8)
    (cells,) = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert cells["id"] == cells["text"] == cells["label"] == f"'{formula}"
    assert items(content) == [(formula, formula, formula)]


def test_an_apostrophe_in_anyone_elses_file_is_kept(items):
    assert items("text\n'=1+1\n") == [(None, "'=1+1")]


def test_a_label_edited_after_export_overrules_the_accepted_values(read):
    assert read(export("csv", [record(label="c", accepted=["a", "b"])]))[0].labels == ("c",)


@pytest.mark.parametrize("kind", WRITERS)
def test_writers_stream(kind):
    assert all(
        itertools.islice(
            WRITERS[kind].write(itertools.repeat(record(spans=[])), Kind("text", "spans")), 3
        )
    )
