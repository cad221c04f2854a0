import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from goldloop.cli import main
from tests.support import texts

SMALL = ("--batch", "12", "--rounds", "3", "--seeds", "1")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOLDLOOP_HOME", str(tmp_path / "home"))
    write("single")


def write(task):
    texts.write(Path("pool.jsonl"), texts.MAKERS[task](150), labels=True)
    texts.write(Path("test.jsonl"), texts.MAKERS[task](30, seed=1, prefix="x"), labels=True)


def write_votes(rows):
    with Path("votes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("item", "annotator", "label"), *rows])


def invoke(*options):
    arguments = ["simulate", "pool.jsonl", "--test", "test.jsonl", "--no-encoder", *SMALL, *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def simulate(*options):
    result = invoke("--json", *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def people(*each):
    return [part for one in each for part in ("--annotator", one)]


def test_a_perfect_annotator_under_a_plain_vote_is_the_plain_simulation_at_a_price():
    plain = simulate()["curve"]
    paid = simulate(*people("100%@2.5"), "--opinions", "1", "--majority")["curve"]
    assert [row["score"] for row in paid] == [row["score"] for row in plain]
    assert [row["spent"] for row in paid] == [30, 60, 90]
    assert "spent" not in plain[0]


def test_opinions_share_a_rounds_answers():
    found = simulate(*people("0.8@1", "0.8@2", "0.8@3"), "--opinions", "3")
    assert [(row["labels"], row["spent"]) for row in found["curve"]] == [(4, 24), (8, 48), (12, 72)]
    assert found["policy"] == "3 opinions each"


def test_the_spend_is_every_answer_and_review_at_its_price():
    found = simulate(*people("0.6@1", "0.7@1.5"), "--review-price", "1.25")
    last = found["curve"][-1]
    answers = sum(each["answers"] * each["price"] for each in found["annotators"])
    assert last["reviews"] > 0
    assert last["spent"] == pytest.approx(answers + 1.25 * last["reviews"])
    assert last["answers"] + last["reviews"] == 36


def test_routing_turns_from_someone_who_does_not_look():
    found = simulate(*people("0.95@1", "accepts@1", "0.95@1"), "--batch", "24", "--rounds", "5")
    honest, careless, other = found["annotators"]
    assert careless["answers"] < (honest["answers"] + other["answers"]) / 4
    assert careless["estimate"] < min(honest["estimate"], other["estimate"])


@pytest.mark.parametrize(("task", "batch"), [("multilabel", 20), ("spans", 150)])
def test_other_tasks_are_routed_and_paid_by_their_unit(task, batch):
    write(task)
    found = simulate(*people("0.7@2", "0.7@2", "0.7@2"), "--batch", str(batch), "--rounds", "4")
    last = found["curve"][-1]
    assert last["spent"] == pytest.approx(2 * 4 * batch, rel=0.03)
    assert last["labels"] < 4 * batch  # Some went on second opinions.
    assert last["label_score"] > min(each["score"] for each in found["annotators"])


def test_only_votes_that_exist_are_replayed():
    pool = texts.rows(150)
    write_votes(
        [(each["id"], "early", each["label"].upper()) for each in pool[:6]]
        + [(each["text"], "late", texts.wrong(each["label"])) for each in pool[3:10]]
        + [("elsewhere", "late", "sport")]
    )
    found = simulate("--votes", "votes.csv", "--vote-price", "2", "--opinions", "2")
    assert (found["curve"][-1]["labels"], found["curve"][-1]["spent"]) == (10, 26)
    assert [(each["name"], each["score"]) for each in found["annotators"]] == [
        ("early", 1),
        ("late", 0),
    ]
    assert "Left out 1 vote on" in found["notes"][-1]
    assert simulate("--votes", "votes.csv")["curve"][-1]["labels"] == 10


def test_the_table_and_the_chart_go_by_money():
    shown = invoke(*people("0.9@1.5"), "--html", "chart.html").stdout
    assert all(each in shown for each in ("spent", "54.00", "0.9@1.5; routed", "estimated"))
    assert "accuracy by money spent" in Path("chart.html").read_text(encoding="utf-8")
    assert "spent" not in invoke(*people("0.9@0")).stdout


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (people("80@1"), "from 0 to 1"),
        (people("nan@1"), "ACCURACY@PRICE"),
        (people("0.8@-1"), "a price of 0 or more"),
        (people("0.8@"), "ACCURACY@PRICE"),
        ([*people("0.8"), "--review-price", "nan"], "A price is a number"),
        ([*people("0.8"), "--opinions", "2"], "Repeat --annotator"),
        ([*people("0.8"), "--majority"], "--opinions N"),
        ([*people("0.8"), "--opinions", "1", "--review-price", "3"], "Only routing"),
        (["--review-price", "0"], "Add --annotator"),
        (["--vote-price", "1"], "--votes"),
    ],
)
def test_a_team_that_cannot_work_is_refused(options, advice):
    result = invoke(*options)
    assert result.exit_code and advice in result.stderr


@pytest.mark.parametrize(
    ("vote", "advice"),
    [(("t1", "a", "chess"), "line 2: pool.jsonl has no class"), (("zz", "a", "sport"), "no item")],
)
def test_votes_that_do_not_fit_the_pool_are_refused(vote, advice):
    write_votes([vote])
    result = invoke("--votes", "votes.csv")
    assert result.exit_code and advice in result.stderr
