import pytest

from goldloop.formats.rows import Kind

ANSWERS = [(["billing", "card"],), (["card"],), ([],), ()]


def table(*cells, heading="label"):
    quoted = (cell.replace('"', '""') for cell in cells)
    return f"text,{heading}\n" + "".join(f'Item {n},"{cell}"\n' for n, cell in enumerate(quoted))


@pytest.mark.parametrize(
    "content",
    [
        table('["billing", "card"]', '["card"]', "[]", ""),
        table("['billing', 'card']", "['card']", "[]", " "),
        table("['billing' 'card']", "['card']", "[]", ""),
        table("('billing', 'card')", "('card',)", "[]", ""),
        table("[billing, card]", "[card]", "[]", ""),
        table('{"choices": ["billing", "card"]}', "card", "[]", ""),
        table("billing|card", "card", "[]", ""),
        table("billing; card; Card", "card;", "[]", ""),
        table("billing, card", "card", "[]", ""),
        "text,billing,card\na,1,1\nb,0,1\nc,0,0\nd,,\n",
        "text,billing,card\na,1.0,TRUE\nb,,x\nc,０,\nd,,\n",
        '{"text":"a","labels":["billing","card"]}\n{"text":"b","labels":"card"}\n'
        '{"text":"c","labels":[]}\n{"text":"d","labels":null}',
    ],
)
def test_however_several_classes_are_written_they_are_the_same_answers(read, kind, content):
    rows = read(content)
    assert [row.labels for row in rows] == ANSWERS
    assert not any(row.extra for row in rows)
    assert kind(content) == Kind("text", "multilabel")


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["a|b", "a"], "multilabel"),
        (["a, b", "b, c", "a"], "multilabel"),
        (["Yes", "Yes, partly", "No", "No, never"], "single"),
        (["fees, charges", "card"], "single"),
        (["card|lost", "card|new", "bill|late", "bill|wrong"], "single"),
        (["[other]", "card"], "single"),
        (["", " "], None),
    ],
)
def test_a_separator_means_a_list_only_if_the_parts_recur(kind, cells, task):
    assert kind(table(*cells)).task == task


def test_the_first_label_decides_the_task_however_late_it_comes(kind):
    assert kind('{"text": "a"}\n' * 3000 + '{"text": "b", "labels": []}').task == "multilabel"


def test_a_class_name_may_hold_a_separator(read):
    content = table("fees, charges", "card, Fees, charges")
    rows = read(content, task="multilabel", classes=("fees, charges", "card"))
    assert [row.labels[0] for row in rows] == [["fees, charges"], ["card", "Fees, charges"]]
    rows = read(table("fees, charges", "card|fees, charges"), task="multilabel")
    assert [row.labels[0] for row in rows] == [["fees, charges"], ["card", "fees, charges"]]


def test_one_class_is_a_list_of_one_and_back(read):
    assert read(table("card"), task="multilabel")[0].labels == (["card"],)
    assert read(table("['card']"), task="single")[0].labels == ("card",)


def test_the_projects_classes_pick_out_their_columns(read):
    content, notes = "text,Billing,card,verified\na,1,0,1\nb,0,1,0\n", []
    rows = read(content, task="multilabel", classes=("billing", "card"), notes=notes)
    assert (rows[0].labels, rows[0].extra) == ((["Billing"],), {"verified": "1"})
    assert '"verified" were not read as classes' in notes[0]
    assert read(content, task="single", classes=("billing", "card"))[1].labels == ("card",)
    assert read(content, label_column="card, verified")[0].labels == (["verified"],)


def test_flags_among_other_columns_are_not_classes(read):
    notes = []
    assert read("text,shop,verified,seen\na,Oslo,1,0\n", notes=notes)[0].labels == ()
    assert "--label-column" in notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table("['billing', 'ca"), "not a whole list"),
        ("text,a,b\nx,0,1\ny,1,0\nz,n/a,1\n", 'line 4: "a" holds "n/a"'),
        (table("[0, 1, 0]"), "list of 0 and 1"),
        (table('[[0, 4, "PER"]]'), "--task spans"),
        ("text,a,b\n" + "x,0,1\n" * 300 + "x,2,0\n", 'line 302: "a" holds "2"'),
    ],
)
def test_labels_that_cannot_be_read_are_refused(refusal, content, cause):
    assert cause in refusal(content, task="multilabel")
