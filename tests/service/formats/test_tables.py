import json

import pytest

from goldloop.formats.rows import Kind

BODY = "34,teacher,007\n51,nurse,\n29,teacher,1e3\n"
PLAIN = "age,job,x2\n" + BODY
RECORDS = [
    {"age": "34", "job": "teacher", "x2": "007"},
    {"age": "51", "job": "nurse", "x2": ""},
    {"age": "29", "job": "teacher", "x2": "1e3"},
]


@pytest.fixture
def records(read):
    return lambda *args, **options: [json.loads(row.text) for row in read(*args, **options)]


@pytest.mark.parametrize("options", [{}, {"modality": "table"}])
@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", "\t"),
        PLAIN.replace("\n", ",,\n"),
        "Customers,,\n,,\n" + PLAIN,
        "Customers\nExported,2024-03-01\n" + PLAIN,
        ",age,job,x2\n" + "".join(f"{n},{row}\n" for n, row in enumerate(BODY.split())),
        "Unnamed: 0,age,job,x2\n" + "".join(f"{n},{row}\n" for n, row in enumerate(BODY.split())),
        json.dumps(RECORDS),
    ],
)
def test_a_table_with_unfamiliar_headings_gives_its_records(records, kind, content, options):
    assert records(content, **options) == RECORDS
    assert kind(content, **options) == Kind("table", None)


def test_a_header_is_found_above_categories_alone(records):
    assert records("cap,odour\n" + "flat,none at\nbell,sweet\n" * 3)[1]["cap"] == "bell"


def test_a_table_with_no_header_loses_no_row(read, refusal):
    content = "1,2,a\n3,4,b\n5,6,a\n"
    assert "--modality table" in refusal(content)
    rows = read(content, modality="table", label_column="3")
    assert (rows[0].text, rows[0].labels) == ('{"column 1": "1", "column 2": "2"}', ("a",))
    assert "add a header" in refusal("Oslo,1\nBergen,2\nTromsø,3\n", modality="table")


@pytest.mark.parametrize("ignore_labels", [False, True])
def test_nothing_in_the_record_gives_the_label_away(read, ignore_labels):
    content = (
        "id,町,age,label,label_name,split,tier,accepted,confidence\n"
        "a,川崎,3,1,yes,dev,gold_verified,,1.0\nb,川崎,4,0,no,,silver,,0.8\n"
    )
    rows = read(content, ignore_labels=ignore_labels)
    assert [row.text for row in rows] == [f'{{"町": "川崎", "age": "{n}"}}' for n in (3, 4)]
    assert (rows[0].id, rows[0].split, rows[0].extra) == ("a", "val", {})
    assert (rows[0].labels, rows[0].gold) == (((), False) if ignore_labels else (("1",), True))


def test_columns_that_only_share_a_name_with_ours_stay_in_the_record(records):
    record = {"tier": "silver", "extra": "0.5", "accepted": "3", "category": "shoes"}
    content = f"{','.join(record)}\n{','.join(record.values())}\n"
    assert records(content, modality="table", classes=("yes", "no")) == [record]


def test_class_columns_leave_the_record(read):
    (row,) = read("age,owner,a,b\n3,1,1,0\n", label_column="a,b")
    assert (row.text, row.labels) == ('{"age": "3", "owner": "1"}', (["a"],))


def test_texts_are_fields_when_a_table_is_asked_for(records, refusal):
    content = "subject,body,label\nMy parcel is late,It was due last week,a\n"
    assert "--modality table" in refusal(content)
    assert list(records(content, modality="table")[0]) == ["subject", "body"]
    assert records("text,n\nHello,1\n", modality="table") == [{"text": "Hello", "n": "1"}]


@pytest.mark.parametrize(
    ("content", "modality"),
    [
        ("product,label\nKettle,home\nBoots,shoes\n", "text"),
        ("stars,review,label\n5,Good,a\n1,Bad,b\n", "text"),
        ("colour,size,weight,label\nred,1,2,a\nblue,3,4,b\n", "table"),
        ("age,comment,label\n3,,a\n4,,b\n5,,b\n6,,b\n7,Call me back soon,a\n", "table"),
        ("street,a,b,c,d,e,label\nOld Mill Lane,1,2,3,4,5,a\n", "table"),
    ],
)
def test_a_file_is_a_table_when_no_column_is_evidently_the_text(kind, content, modality):
    assert kind(content) == Kind(modality, "single")


def test_json_values_keep_their_types(records):
    record = {"age": 3, "score": 1.5, "seen": None, "owner": True}
    assert records(json.dumps(record | {"label": "a"})) == [record]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,c,label\n1,2,3,x\n1,2,x\n", "line 3: This row has 3 cells"),
        ("a,b,c,label\n1,2,3,x\n1,2\n", "line 3: This row has 2 cells"),
        ("a,b,label\n1,2,x\n1,\0,x\n", "NUL"),
        ('[{"id": 1, "data": {"text": "a"}, "notes": []}]', "hold objects"),
    ],
)
def test_a_record_that_would_be_misread_is_refused(refusal, content, cause):
    assert cause in refusal(content)


def test_spans_need_texts(refusal):
    assert "texts only" in refusal(PLAIN, modality="table", task="spans")
