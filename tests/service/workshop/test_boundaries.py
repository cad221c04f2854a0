import random

import numpy as np
import pytest

from goldloop.errors import Refusal
from goldloop_workers.learning.model import Guesses, Scored
from goldloop_workers.learning.strategies import boundary
from tests.support import texts

PAIR = ["weather", "sport"]


def mixed(count, prefix):
    """Texts with words of both weather and sport, labelled as either."""
    rng = random.Random(prefix)
    return [
        {
            "id": f"{prefix}{number}",
            "text": " ".join(w for each in PAIR for w in rng.sample(texts.TOPICS[each].split(), 3)),
            "label": rng.choice(PAIR),
        }
        for number in range(count)
    ]


@pytest.fixture
def project(site):
    project = site.project(150)
    project.add(mixed(60, "free"))
    project.add(texts.rows(60, 1, "l") + mixed(30, "both"), labels=True)
    return project


def probe(project, **body):
    job = project.admin.post(project.path("/boundaries"), classes=PAIR, size=10, **body)["job"]
    assert project.finished(job)["error"] is None
    return project.take(project.person("a"), 50)


def test_pairs_are_ranked_by_mistakes_outside_test(project):
    wrong = [
        each | {"label": "weather"} for each in texts.rows(90, 2, "x") if each["label"] == "cooking"
    ]
    project.add(wrong, labels=True, split="test", gold=True)
    project.round(0)
    [pair] = project.get("/boundaries")["boundaries"]
    assert [side["name"] for side in pair["sides"]] == PAIR
    assert pair["mistakes"] == sum(len(side["examples"]) for side in pair["sides"]) > 5
    project.add(
        [
            each | {"id": f"d{each['id']}", "text": f"so {each['text']} too, you see"}
            for each in wrong
        ],
        labels=True,
        split="diag",
    )
    project.round(0)
    first = project.get("/boundaries")["boundaries"][0]
    assert [(side["name"], side["mistaken"]) for side in first["sides"]] == [
        ("weather", 30),
        ("cooking", 0),
    ]


def test_a_round_queries_the_boundary(project):
    taken = [each["item"]["id"] for each in probe(project)]
    assert len(taken) == 10
    assert all(key.startswith("free") for key in taken)


def test_a_challenge_set_is_labelled_blind_and_never_learned_from(project):
    taken = probe(project, challenge=True)
    assert len(taken) == 10
    for each in taken:
        assert (each["suggestions"], project.export()[each["item"]["id"]]["split"]) == (
            [],
            "challenge",
        )
        project.gold(each["item"]["id"])
    project.round(0)
    assert project.get("/rounds")["rounds"][0]["labels"] == 90
    assert project.get("/analysis", split="challenge")["findings"]["micro"]["n"] == 10


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_other_tasks_have_boundaries(sqlite_site, task):
    project = sqlite_site.project(80, task=task)
    project.add(texts.MAKERS[task](40, 1, "l"), labels=True)
    assert len(probe(project)) == 10


def test_a_class_has_no_boundary_with_itself(sqlite_site):
    project = sqlite_site.project(6)
    with pytest.raises(Refusal, match="two classes"):
        project.admin.post(project.path("/boundaries"), classes=["sport", "SPORT"])


def test_pairs_follow_a_merge_before_the_next_round(sqlite_site):
    project = sqlite_site.project(0)
    project.add(texts.rows(60, 1, "l") + mixed(30, "both"), labels=True)
    project.round(0)
    [before] = project.get("/boundaries")["boundaries"]
    changes = project.path("/classes/changes")
    project.admin.post(changes, merge={"classes": ["sport"], "into": "cooking"})
    [after] = project.get("/boundaries")["boundaries"]
    assert [side["name"] for side in after["sides"]] == ["weather", "cooking"]
    assert after["mistakes"] == before["mistakes"]
    with pytest.raises(Refusal, match="no unlabelled item"):
        project.admin.post(project.path("/boundaries"), classes=["weather", "cooking"])


def test_an_item_that_fits_no_class_is_not_on_the_boundary():
    lost, torn = [0.2, 0.19, *[0.061] * 10], [0.8, 0.15, 0.05, *[0] * 9]
    chances = np.array([lost, torn, [lost[1], lost[0], *lost[2:]], [torn[1], torn[0], *torn[2:]]])

    def scored(places):
        guesses = Guesses([0] * len(places), chances[places].max(1), chances[places])
        return Scored(guesses, lambda: np.arange(len(places)), None)

    assert boundary.select(scored(np.arange(4)), scored, [[0], [1]], 2).tolist() == [1, 3]
