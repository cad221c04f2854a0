import pytest

from goldloop.errors import Refusal
from goldloop.formats.rows import ReadOptions
from goldloop.formats.votes import read_votes

VOTES = [("007", "ann", "Billing"), ("007", "bo", "Card"), ("1e3", "ann", "NA")]


@pytest.fixture
def read(tmp_path):
    def read(content, *options, name="votes.csv", encoding="utf-8", **named):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return read_votes(tmp_path / name, *options, **named)

    return read


def triples(file):
    return [(vote.item, vote.annotator, vote.answer) for vote in file.votes]


@pytest.mark.parametrize(
    ("header", "row", "encoding"),
    [
        ("item,annotator,label\n", "{},{},{}\n", "utf-8"),
        ("task;worker;answer\r\n", "{};{};{}\r\n", "utf-8-sig"),
        ("Votes of May\n\n Label \tUser ID\tid\n", "{2}\t{1}\t{0}\n", "utf-16"),
        ("id,task_id,rater,label,seconds\n", "9,{},{},{},3\n\n", "utf-8"),
        ("", '{{"item": "{}", "worker_id": "{}", "label": "{}"}}\n', "utf-8"),
    ],
)
def test_votes_as_people_save_them(read, header, row, encoding):
    file = read(header + "".join(row.format(*vote) for vote in VOTES), encoding=encoding)
    assert (file.task, triples(file), file.notes) == ("single", VOTES, [])


def test_spellings_are_one_class_and_the_last_vote_stands(read):
    file = read("item,user,label\n1,a,card\n2,a,Billing\n3,a,billing \n1,A,Billing\n1,b,\n")
    assert triples(file)[0] == ("1", "a", "Billing")
    assert file.classes == {"billing": "Billing"}
    assert file.notes[0] == "Left out 1 blank answer."
    assert "1 earlier vote" in file.notes[1]


def test_a_column_for_each_annotator(read):
    file = read("id,text,rater 1,rater 2\n1,Hello,a,b\n2,Bye,,b\n")
    assert triples(file) == [("1", "rater 1", "a"), ("1", "rater 2", "b"), ("2", "rater 2", "b")]


def test_one_sources_predictions_need_no_annotator(read):
    file = read("id,label,model\n1,a,x\n2,b,y\n", annotator="import")
    assert triples(file) == [("1", "import", "a"), ("2", "import", "b")]


def test_columns_can_be_named(read):
    options = ReadOptions(id_column="what", label_column="said")
    file = read("what,who,said\nx,a,no\ny,a,yes\n", options, annotator_column="who")
    assert triples(file) == [("x", "a", "no"), ("y", "a", "yes")]


@pytest.mark.parametrize(
    ("heading", "cells", "task", "expected"),
    [
        ("labels", ["a|b", "[]"], "multilabel", [["a", "b"], []]),
        ("label", ["a;b", "a", "b"], "multilabel", [["a", "b"], ["a"], ["b"]]),
        ("label", ["\"['a', 'b']\"", "['a']"], "multilabel", [["a", "b"], ["a"]]),
        ("label", ['"Yes, a lot"', "No"], "single", ["Yes, a lot", "No"]),
    ],
)
def test_the_task_is_inferred(read, heading, cells, task, expected):
    file = read(f"item,user,{heading}\n" + "".join(f"{n},u,{c}\n" for n, c in enumerate(cells)))
    assert (file.task, [vote.answer for vote in file.votes]) == (task, expected)


def test_spans_are_checked_against_the_texts_where_there_are_any(read):
    span = '{"start": 0, "end": 4, "label": "LOC", "text": "Oslo"}'
    content = f'{{"item": 1, "user": 2, "spans": []}}\n{{"item": 1, "user": 3, "spans": [{span}]}}'
    file = read(content, name="votes.jsonl")
    assert triples(file) == [("1", "2", []), ("1", "3", [{"start": 0, "end": 4, "label": "LOC"}])]
    with pytest.raises(Refusal, match=r"line 2: The span 0\.\.4"):
        read(content, name="votes.jsonl", texts={"1": "Hi"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,annotator,label\n", "has no votes"),
        ("item,annotator,label\n1,a,\n", "No row has a label"),
        ("item,label\n1,a\n", "is the annotator.*--annotator-column"),
        ("item,worker,rater,label\n1,a,b,c\n", "could each be the annotator"),
        ("item,annotator,label\n1,a,x\n2,,x\n", 'line 3: This row has no "annotator"'),
        ("item,annotator,label\n1,a,x\n2,a,x,y\n", "line 3: This row has 4 cells"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)
