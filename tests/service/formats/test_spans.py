import json

import pytest

from goldloop.formats.exported import Export
from goldloop.formats.rows import Kind
from goldloop.formats.writers import WRITERS

TEXT = "Ana Li Bo left Oslo"
TRIPLES = [[0, 6, "PER"], [7, 9, "PER"], [15, 19, "LOC"]]
SPANS = [{"start": start, "end": end, "label": label} for start, end, label in TRIPLES]
IOB2 = ["B-PER", "I-PER", "B-PER", "O", "B-LOC"]


def line(**fields):
    return json.dumps(fields)


def marked(row):
    return [(row.text[span["start"] : span["end"]], span["label"]) for span in row.labels[0]]


def conll(records):
    notes = []
    return b"".join(
        WRITERS["conll"].write(Export(records, Kind("text", "spans"), notes=notes))
    ), notes


@pytest.mark.parametrize(
    "content",
    [
        line(text=TEXT, spans=SPANS[::-1]),
        line(text=TEXT, label=TRIPLES),
        line(text=TEXT, labels=[{"start": s, "end": e, "labels": [n]} for s, e, n in TRIPLES]),
        line(
            text=TEXT,
            entities=[{"start_offset": s, "end_offset": e, "label": n} for s, e, n in TRIPLES],
        ),
        line(tokens=TEXT.split(), ner_tags=IOB2),
        line(text=TEXT, tokens=TEXT.split(), tags=IOB2),
        f'text,spans\n{TEXT},"{json.dumps(SPANS).replace(chr(34), chr(34) * 2)}"\n',
        f'text,entities\n{TEXT},"{list(map(tuple, TRIPLES))}"\n',
        f'tokens,tags\n"{TEXT.split()}","{IOB2}"\n',
    ],
)
def test_however_spans_are_written_they_are_the_same(read, kind, content):
    (row,) = read(content, "upload")
    assert (row.text, row.labels, row.extra) == (TEXT, (SPANS,), {})
    assert kind(content, "upload") == Kind("text", "spans")


@pytest.mark.parametrize("name", ["ner.conll", "train.txt"])
@pytest.mark.parametrize("form", ["{}\t{}\n", "{} {}\r\n", "{} NN I-NP {}\n"])
@pytest.mark.parametrize(
    "tags",
    [
        IOB2,
        ["I-PER", "I-PER", "B-PER", "O", "I-LOC"],
        ["B-PER", "E-PER", "S-PER", "O", "S-LOC"],
        ["B-PER", "L-PER", "U-PER", "O", "U-LOC"],
    ],
)
def test_every_conll_scheme_gives_the_same_spans(read, tags, form, name):
    sentence = "".join(map(form.format, TEXT.split(), tags, strict=False))
    rows = read(f"{sentence}\n{form.format('-DOCSTART-', 'O')}\n{sentence}", name)
    assert [(r.line, r.text, r.labels) for r in rows] == [(n, TEXT, (SPANS,)) for n in (1, 9)]


def test_plain_tags_mark_one_token_each(read):
    (row,) = read("# NN\nbig JJ\nred JJ\n\n", "pos.txt", task="spans")
    assert marked(row) == [("#", "NN"), ("big", "JJ"), ("red", "JJ")]
    conllu = "# text = Go\n1-2\tGo\t_\t_" + "\t_" * 6 + "\n1\tGo\tgo\tVERB" + "\t_" * 6
    assert marked(read(conllu, "a.conllu")[0]) == [("Go", "VERB")]


def test_japanese_tokens_are_joined_without_spaces(read):
    (row,) = read("東\tB-LOC\n京\tI-LOC\nへ\tO\n", "a.conll")
    assert (row.text, marked(row)) == ("東京へ", [("東京", "LOC")])


def test_no_spans_is_an_answer_and_a_blank_is_not(read):
    assert [row.labels for row in read("text,spans\na,[]\nb,\n")] == [([],), ()]


def test_the_task_picks_between_a_class_and_spans(read):
    content = line(text=TEXT, label="travel", spans=SPANS)
    assert read(content)[0].labels == ("travel",)
    assert read(content, task="spans")[0].labels == (SPANS,)


@pytest.mark.parametrize("predicate", [[10, 14], {"start": 10, "end": 14}])
def test_a_predicate_is_read_only_with_spans(read, predicate):
    assert read(line(text=TEXT, spans=[], predicate=predicate))[0].predicate == (10, 14)
    assert read(line(text=TEXT, predicate=predicate))[0].extra == {"predicate": predicate}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"spans": [[0, 99, "A"]]}, "outside the text"),
        ({"spans": [[2, 2, "A"]]}, "is empty"),
        ({"spans": [[3, 4, "A"]]}, "only white space"),
        ({"spans": [[0, 6, "A"], [4, 9, "B"]]}, "0..6 and 4..9 overlap"),
        ({"spans": [[0, 1.5, "A"]]}, "whole-number"),
        ({"spans": [{"start": 0, "end": 3}]}, "and a label"),
        ({"spans": [{"start": 0, "end": 2, "label": "A", "text": "Ana"}]}, 'marks "An"'),
        ({"spans": "PER"}, "not spans"),
        ({"predicate": [0, 99]}, "predicate 0..99"),
        ({"predicate": "left"}, "not a place"),
    ],
)
def test_a_bad_span_is_reported_with_its_line(refusal, fields, cause):
    message = refusal(f"{line(text=TEXT, spans=[])}\n{line(text=TEXT, **fields)}", "a.jsonl")
    assert message.startswith("a.jsonl, line 2: ")
    assert cause in message


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (line(tokens=["a", "b"], ner_tags=[0, 1]), "a.jsonl", "their names"),
        (line(tokens=["a", "b"], ner_tags=["O"]), "a.jsonl", "2 tokens and 1 tags"),
        ("a\tO\nb\nc\tO\n", "a.conll", "line 2: This line has 1 column"),
    ],
)
def test_bad_tags_are_refused(refusal, content, name, cause):
    assert cause in refusal(content, name)


def test_utf16_offsets_are_converted_when_certain_and_never_misread_silently(read, refusal):
    text = "😀 Ana in Oslo"
    for spans in ([[2, 5, "PER"]], [{"start": 3, "end": 6, "label": "PER", "text": "Ana"}]):
        assert marked(read(line(text=text, spans=spans))[0]) == [("Ana", "PER")]
    assert marked(read(line(text=text, label=[[10, 14, "LOC"]]))[0]) == [("Oslo", "LOC")]
    assert marked(read(line(text=text, label=[[3, 6, "PER"]]))[0]) == [("Ana", "PER")]
    assert "UTF-16" in refusal(line(text=text, spans=[{"start": 3, "end": 6, "label": "PER"}]))
    notes = []
    read(line(text="𠮷田と川崎へ行く", label=[[4, 6, "LOC"]]), notes=notes)
    assert "doccano" in notes[0]


def test_conll_keeps_an_entity_inside_a_token(read):
    spans = [{"start": 1, "end": 5, "label": "LOC"}, {"start": 12, "end": 14, "label": "LOC"}]
    content, notes = conll([{"id": "1", "text": '"Oslo"-born 東京へ -DOCSTART-', "spans": spans}])
    assert content.decode().startswith('"\tO\nOslo\tB-LOC\n"-born\tO\n東\tB-LOC\n京\tI-LOC\n')
    assert [marked(row) for row in read(content, "a.conll")] == [[("Oslo", "LOC"), ("東京", "LOC")]]
    assert notes == []


def test_what_conll_cannot_hold_is_counted_and_named():
    spans = [{"start": 3, "end": 7, "label": "family name"}]
    records = [{"id": "a", "text": "Ana Li ", "spans": spans, "predicate": {"start": 0, "end": 3}}]
    content, notes = conll(records + [{"id": f"u{n}", "text": "x", "spans": None} for n in (1, 2)])
    assert content == b"Ana\tO\nLi\tB-family_name\n\n"
    assert notes == [
        'The class "family name" is written "family_name": 1 item ("a").',
        'White space at the edge of a span is left outside it: 1 item ("a").',
        'The predicate is not written: 1 item ("a").',
        'Left out for having no label: 2 items ("u1" and "u2").',
    ]
