import csv
import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from goldloop.cli import main
from tests.support import texts


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def run(*options):
    return CliRunner().invoke(main, ["consensus", "votes.jsonl", *options], catch_exceptions=False)


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def vote(rows, field, careless):
    """Two people who are always right, and one who always gives the same answer."""
    people = ("first", "second", "=third")
    write(
        "votes.jsonl",
        (
            {"item": row["id"], "annotator": who, field: careless if "=" in who else row[field]}
            for row in rows
            for who in people
        ),
    )


def test_labels_and_annotators_are_written():
    rows = texts.rows(90, prefix="00")
    vote(rows, "label", "SPORT ")
    result = run("--annotators", "people.csv")
    assert result.stdout.splitlines()[0] == "item,label,confidence"
    found = [(row["item"], row["label"].lower()) for row in table(result.stdout)]
    assert found == [(row["id"], row["label"]) for row in rows]
    assert "270 votes by 3 annotators on 90 items. Krippendorff's alpha" in result.stderr
    first, _, third = table(Path("people.csv").read_text("utf-8-sig"))
    assert (first["guessing"], third["guessing"], third["annotator"]) == ("no", "yes", "'=third")
    assert float(third["low"]) < 1 / 3 < float(third["high"]) < float(first["low"])
    assert "cooking as SPORT" in third["confusions"]


@pytest.mark.parametrize("options", [(), ("--items", "items.jsonl", "--no-encoder")])
def test_several_classes_an_item(options):
    rows = texts.with_labels(30)
    write("items.jsonl", rows)
    vote(rows, "labels", [])
    found = [set(json.loads(row["labels"])) for row in table(run(*options).stdout)]
    assert found == [set(row["labels"]) for row in rows]


@pytest.mark.parametrize("options", [(), ("--items", "items.jsonl")])
def test_spans_come_as_json_lines(options):
    rows = texts.with_spans(30)
    write("items.jsonl", rows)
    vote(rows, "spans", [])
    found = [json.loads(line) for line in run(*options).stdout.splitlines()]
    assert [row["spans"] for row in found] == [row["spans"] for row in rows]


def test_the_items_correct_lone_votes_and_their_own_labels_are_not_read():
    rows = texts.rows(240)
    write("items.jsonl", (row | {"label": "unread"} for row in rows[:-1]))
    said = [row["label"] if n % 10 else rows[n + 1]["label"] for n, row in enumerate(rows)]
    write(
        "votes.jsonl",
        ({"id": r["id"], "user": 1, "label": s} for r, s in zip(rows, said, strict=True)),
    )
    assert [row["label"] for row in table(run().stdout)] == said
    result = run("--items", "items.jsonl", "--no-encoder")
    pairs = zip(table(result.stdout), rows, strict=True)
    assert sum(found["label"] != row["label"] for found, row in pairs) < 8
    assert "items.jsonl lacks 1 of the 240 items" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--annotators", "votes.jsonl"), "would overwrite"),
        (("--annotators", "absent/people.csv"), "no folder"),
        (("--encoder", "any"), "--items"),
        (("--items", "items.jsonl"), "none of the items"),
    ],
)
def test_refusals(options, message):
    vote(texts.rows(6), "label", "sport")
    write("items.jsonl", texts.rows(6, prefix="other"))
    result = run(*options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
