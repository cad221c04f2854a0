import codecs
import csv
import io
import itertools
import json

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from goldloop.formats.exported import About, Export
from goldloop.formats.fields import answers
from goldloop.formats.rows import ClassNote, Kind
from goldloop.formats.writers import WRITERS
from goldloop.words import FIELDS, class_key

TEXTS = Kind("text", "single")
KINDS = [Kind("text", task) for task in FIELDS] + [
    Kind("table", task) for task in ("single", "multilabel")
]
LOSSLESS = ["jsonl", "csv", "xlsx", "parquet", "huggingface", "label-studio", "tree"]
AWKWARD = [
    "007",
    "_x000D_",
    "<r>a</r>",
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
    "|",
    "[]",
    "😀",
    "あ",
]
characters = st.characters(codec="utf-8", exclude_characters="\0")
strings = st.lists(st.sampled_from(AWKWARD) | characters, max_size=6).map("".join)
names = strings.map(str.strip).filter(bool)
# A class's name is one line.
class_names = strings.map(lambda text: " ".join(text.split())).filter(bool)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | strings,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(strings, inner, max_size=2),
    max_leaves=3,
)
keys = strings | st.sampled_from(
    [
        "label",
        "id",
        "extra",
        "embedding",
        "confidence",
        "text",
        "tier",
        "origin",
        "record",
        "predicate",
    ]
)


def record(**fields):
    blank = {"tier": None, "label": None, "accepted": None, "confidence": None, "extra": {}}
    return {"id": "1", "text": "Hello", "split": "train"} | blank | fields


@st.composite
def spans(draw, text):
    edges = sorted(draw(st.sets(st.integers(0, len(text)), max_size=4)))
    places = [(start, end) for start, end in itertools.pairwise(edges) if text[start:end].strip()]
    return [{"start": start, "end": end, "label": draw(names)} for start, end in places]


@st.composite
def records(draw, kind, columns):
    text = draw(strings.filter(str.strip))
    answer = {
        "single": class_names,
        "multilabel": st.lists(class_names, max_size=3, unique_by=class_key),
        "spans": spans(text),
    }[kind.task]
    labels = draw(st.lists(answer, max_size=3, unique_by=answers.key))
    tiers = [[None], ["silver", "silver_ambiguous", "gold_verified"], ["gold_free_variation"]]
    fields = {FIELDS[kind.task]: labels[0] if labels else None}
    if kind.modality == "table":
        cells = st.tuples(*[strings] * len(columns)).map(lambda v: zip(columns, v, strict=True))
        fields["record"] = draw(
            cells.map(dict) | st.dictionaries(st.sampled_from(columns), values, min_size=1)
        )
    else:
        fields["extra"] = draw(st.dictionaries(keys, values, max_size=3))
    if kind.task == "spans":
        fields["predicate"] = draw(st.sampled_from([None, {"start": 0, "end": len(text)}]))
    return record(
        id=draw(names),
        text=text,
        split=draw(st.sampled_from(["train", "val", "diag", "challenge", "test"])),
        tier=draw(st.sampled_from(tiers[min(len(labels), 2)])),
        accepted=labels if len(labels) > 1 else None,
        confidence=draw(st.none() | st.floats(0, 1)),
        origin=draw(st.sampled_from([None, "rule"])) if labels else None,
        **fields,
    )


def export(form, records, kind=TEXTS, columns=()):
    answers_ = (it.get(FIELDS[kind.task]) for it in records if kind.task != "spans")
    named = (name for it in answers_ if it for name in ([it] if isinstance(it, str) else it))
    about = About(classes=tuple(map(ClassNote, dict.fromkeys(named))))
    return b"".join(WRITERS[form].write(Export(records, kind, columns, about=about)))


@pytest.mark.parametrize(
    ("form", "kind"),
    [(form, kind) for form in LOSSLESS for kind in KINDS if kind.task in WRITERS[form].tasks],
    ids=str,
)
@settings(derandomize=True, deadline=None, max_examples=10, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_export_then_import_changes_nothing(read, form, kind, data):
    columns = data.draw(st.lists(keys, min_size=1, max_size=3, unique=True))
    written = data.draw(
        st.lists(records(kind, columns), min_size=1, max_size=3, unique_by=lambda it: it["id"])
    )
    options = data.draw(st.sampled_from([{}, vars(kind)]))
    if form == "label-studio":
        # A file in which every answer is empty does not say what was asked.
        assume(any(each[FIELDS[kind.task]] for each in written))
        # It has no place for an origin, and its choices do not say how many may be made.
        written, options = [each | {"origin": None} for each in written], vars(kind)
    rows = read(export(form, written, kind, columns), f"export.{WRITERS[form].suffix}", **options)
    # Folders put items in an order of their own.
    rows.sort(key=lambda row: row.id)
    for row, sent in zip(rows, sorted(written, key=lambda it: it["id"]), strict=True):
        text = json.dumps(sent["record"], ensure_ascii=False) if "record" in sent else sent["text"]
        assert (row.id, row.text, row.split) == (sent["id"], text, sent["split"])
        label = sent[FIELDS[kind.task]]
        assert list(row.labels) == (sent["accepted"] or ([] if label is None else [label]))
        assert row.gold == (sent["tier"] or "").startswith("gold_")
        assert (row.extra, row.origin) == (sent["extra"], sent["origin"])
        assert row.predicate == ((0, len(text)) if sent.get("predicate") else None)


def test_a_table_is_exported_with_real_columns():
    item = {"age": "34", "=job": "=1+1"}
    content = export("csv", [record(record=item, label="a")], Kind("table", "single"), list(item))
    (cells,) = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    filled = {name: cell for name, cell in cells.items() if cell}
    assert filled == {"id": "1", "age": "34", "'=job": "'=1+1", "split": "train", "label": "a"}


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


@pytest.mark.parametrize("kind", ["jsonl", "csv", "conll", "label-studio"])
def test_writers_stream(kind):
    assert all(
        itertools.islice(
            WRITERS[kind].write(Export(itertools.repeat(record(spans=[])), Kind("text", "spans"))),
            3,
        )
    )


def test_a_workbook_keeps_a_text_that_looks_like_its_own_markup(read):
    text = "<r>a\r&_x000D_</r>"
    assert read(export("xlsx", [record(text=text)]), "a.xlsx")[0].text == text
