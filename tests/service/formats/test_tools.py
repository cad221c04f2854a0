import json

import pytest

from goldloop.formats.votes import read_votes
from goldloop.formats.writing.to_csv import write_table


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def said(who, *choices, control="mood", **marks):
    result = [{"from_name": control, "type": "choices", "value": {"choices": list(choices)}}]
    return {"completed_by": who, "result": result if choices else [], **marks}


def task(id_, *annotations, **data):
    return {"id": id_, "data": data or {"text": f"Text {id_}"}, "annotations": list(annotations)}


def flat(id_, who, **fields):
    own = {"annotator": who, "annotation_id": who, "lead_time": 1.5}
    return {"text": f"Text {id_}", "id": id_, **fields, **own}


def asked(text, answer, who="ana", **fields):
    hashes = {"_input_hash": len(text), "_task_hash": 1}
    return {"text": text, "answer": answer, "_annotator_id": who, **hashes, **fields}


STUDIO = json.dumps(
    [
        task(1, said(1, "sad"), said({"id": 2, "email": "b@x.test"}, "glad"), said(3, "glad")),
        task(2, said(1, "sad", ground_truth=True), said(2, "glad"), said(3, was_cancelled=True)),
        task(3),
    ]
)


def test_label_studio_keeps_annotators_skips_and_gold(read):
    rows = read(STUDIO, "a.json")
    assert [(row.id, row.labels, row.gold, row.extra) for row in rows] == [
        ("1", ("glad",), False, {}),
        ("2", ("sad",), True, {}),
        ("3", (), False, {}),
    ]
    assert rows[0].opinions == (
        ("annotator 1", "sad"),
        ("b@x.test", "glad"),
        ("annotator 3", "glad"),
    )
    assert rows[1].opinions[2] == ("annotator 3", None)
    assert not any(row.labels or row.opinions for row in read(STUDIO, ignore_labels=True))


def test_several_choices_and_none(items):
    content = lines(task(1, said(1, "a", "b,\n\tc\n")), task(2, said(1)), task(3, said(1, "[d]")))
    assert [each[2] for each in items(content)] == [["a", "b, c"], [], ["[d]"]]


def test_of_two_questions_one_is_asked_for(items, refusal):
    content = lines(task(1, said(1, "sad"), said(2, "high", control="urgency")))
    assert '"mood" and "urgency"' in refusal(content)
    assert items(content, label_column="urgency") == [("1", "Text 1", "high")]


def test_label_studio_spans_are_read_and_a_broken_task_is_named(items, refusal):
    value = {"start": 2, "end": 5, "text": "Ana", "labels": ["PER"]}
    result = [{"from_name": "ner", "type": "labels", "value": value}, {"type": "relation"}]
    good = task(1, {"result": result}, text="😀 Ana")
    assert items(lines(good)) == [("1", "😀 Ana", [{"start": 2, "end": 5, "label": "PER"}])]
    assert "line 2: The file starts as an export" in refusal(lines(good, task(2, "x")))


@pytest.mark.parametrize("as_csv", [False, True])
def test_rows_of_one_task_become_one_item_wherever_they_stand(read, as_csv):
    rows = [flat(1, 1, mood={"choices": ["a", "b"]}), flat(2, 1), flat(1, 2, mood="a")]
    rows.append(flat(3, None))
    table = write_table(list(rows[0]), ([row.get(name) for name in rows[0]] for row in rows))
    found = {row.id: row for row in read(b"".join(table) if as_csv else json.dumps(rows))}
    assert found["1"].opinions == (("annotator 1", ["a", "b"]), ("annotator 2", ["a"]))
    assert (found["2"].labels, found["3"].labels, found["1"].extra) == (([],), (), {})


def test_a_label_studio_table_that_was_tidied_keeps_its_annotators(read):
    content = "Annotation ID,ANNOTATOR,ID,Mood,Text\n1.0,1.0,7,sad,Hi\n2.0,2.0,7,glad,Hi\n,,8,,Ho\n"
    first, second = read(content)
    assert (first.id, first.opinions, first.extra) == (
        "7",
        (("annotator 1", "sad"), ("annotator 2", "glad")),
        {},
    )
    assert (second.text, second.labels) == ("Ho", ())


def test_label_studio_tasks_that_nobody_has_answered_yet(items):
    content = json.dumps([{"data": {"text": "Hi"}}, task(2, said(1, "sad"))])
    assert items(content, "a.json") == [(None, "Hi"), ("2", "Text 2", "sad")]


def test_label_studio_images_are_found_by_file_name(read, zip_of, png):
    export = [task(7, said(1, "cat"), image="/data/upload/3/0a1b2c3d-my%20pet.png")]
    (row,) = read(zip_of({"all/my pet.png": png, "project.json": json.dumps(export)}), "a.zip")
    assert (row.id, row.labels, row.opinions) == ("7", ("cat",), (("annotator 1", "cat"),))


def test_a_prodigy_reject_is_not_that_label(read):
    answers = {"a": "accept", "bb": "reject", "ccc": "ignore"}
    content = lines(*(asked(text, answer, label="news") for text, answer in answers.items()))
    assert [row.labels for row in read(content)] == [(["news"],), ([],), ()]
    rows = read(content, task="single")
    assert [row.opinions for row in rows] == [(("ana", "news"),), (), (("ana", None),)]
    assert rows[1].extra == {"rejected": ["news"]}
    assert read(content, task="single", classes=("News", "ads"))[1].labels == ("ads",)


def test_a_reject_counts_with_no_hashes_and_after_rows_of_another_kind(read):
    bare, plain = {"text": "a", "label": "news", "answer": "reject"}, {"text": "b", "label": "news"}
    assert read(lines(bare), task="single")[0].labels == ()
    assert [row.labels for row in read(lines(plain, asked(**bare)))] == [("news",), ()]


def test_prodigy_choices_and_spans(read):
    options = [{"id": 0, "text": "sad"}, {"id": "glad", "text": ":)"}]
    picks = {"ana": 0, "bo": "glad"}
    rows = (asked("Hi", "accept", who, options=options, accept=[it]) for who, it in picks.items())
    assert read(lines(*rows))[0].opinions == (("ana", "sad"), ("bo", "glad"))
    spans = [{"start": 0, "end": 3, "label": "PER"}]
    content = lines(asked("Ana", "accept", spans=spans), asked("None", "accept", tokens=[]))
    assert [row.labels for row in read(content)] == [(spans,), ([],)]


def test_a_doccano_zip_has_a_file_for_each_annotator(read, zip_of):
    def file(*label):
        rows = [(1, "😀 Ana Bo Cy", label), (2, "Unseen", [])]
        return lines(*({"id": n, "text": t, "label": it, "Comments": []} for n, t, it in rows))

    first, second = read(zip_of({"ana.jsonl": file([3, 6, "PER"]), "bo.jsonl": file([7, 9, "X"])}))
    assert first.opinions == (
        ("ana", [{"start": 2, "end": 5, "label": "PER"}]),
        ("bo", [{"start": 6, "end": 8, "label": "X"}]),
    )
    assert (second.labels, second.opinions) == ((), ())


def test_doccano_classes(items):
    assert items("id,text,label,Comments\n1,Hi,a#b,[]\n") == [("1", "Hi", ["a", "b"])]
    assert items(lines({"text": "Hi", "label": ["a"]})) == [(None, "Hi", "a")]


def test_our_exports_may_list_answers(read):
    answers = [{"annotator": "ana", "label": "a"}, {"annotator": "bo", "label": None}]
    record = {"id": "1", "text": "Hi", "split": None, "tier": "silver", "label": "b"}
    table = write_table([*record, "answers"], [[*record.values(), answers]])
    for content in (lines(record | {"answers": answers}), b"".join(table)):
        (row,) = read(content)
        assert (row.labels, row.opinions, row.extra) == (("b",), (("ana", "a"), ("bo", None)), {})
    assert read(lines({"text": "Hi", "answers": ["Ho"]}))[0].extra == {"answers": ["Ho"]}


def test_an_export_is_a_file_of_votes(stored):
    file = read_votes(stored(STUDIO), name="a.json")
    assert [(vote.item, vote.annotator, vote.answer) for vote in file.votes[2:]] == [
        ("1", "annotator 3", "glad"),
        ("2", "annotator 1", "sad"),
        ("2", "annotator 2", "glad"),
    ]
    assert (file.task, file.texts["1"]) == ("single", "Text 1")
