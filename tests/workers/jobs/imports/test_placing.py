from collections import defaultdict

import numpy as np
import pytest

from goldloop.dashboard.evaluation import Member, Sample
from goldloop.scheme import classes
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def customers(count, size=4, prefix="t"):
    rows = texts.rows(count, prefix=prefix)
    return [row | {"Customer": f"c{at // size}"} for at, row in enumerate(rows)]


def splits_by_group(project):
    found = defaultdict(set)
    for row in project.export().values():
        found[row["extra"]["split_group"]].add(row["split"])
    assert all(len(each) == 1 for each in found.values())
    return {group: each.pop() for group, each in found.items()}


def test_whole_groups_are_drawn_and_later_items_join_their_groups_split(site):
    project = site.project(0, test_size=100)
    project.add(customers(80), labels=True, gold=True, group_column="customer")
    before = splits_by_group(project)
    assert list(before.values()).count("test") == 4
    project.add(customers(20, size=1, prefix="later"), group_column="customer")
    assert splits_by_group(project) == before
    project.round(0)
    test = project.get("/progress")["test"]
    assert (test["size"], test["gold"], test["groups"]) == (20, 16, 4)


def test_a_split_that_contradicts_the_groups_is_refused_with_its_line(sqlite_site):
    project, rows = sqlite_site.project(0), customers(4)
    rows[1]["split"], rows[3]["split"] = "val", "train"
    error = project.add(rows, group_column="customer")["error"]
    assert "line 4: this row is in the train split, but the group 'c0' is in val on line 2" in error
    project.add(rows[:3], group_column="customer")
    assert splits_by_group(project) == {"c0": "val"}
    assert "is in val in the project" in project.add(rows[3:], group_column="customer")["error"]
    error = project.add(rows, group_column="shop")["error"]
    assert '"shop" is not among the columns' in error


def test_items_share_a_split_by_way_of_their_pairs(sqlite_site):
    project, rows = sqlite_site.project(0), texts.rows(4)
    for row, pairs in zip(rows, ["a", "a, b", "b", "c"], strict=True):
        row["pairs"] = pairs
    project.add([*rows[:2], rows[2] | {"split": "diag"}, rows[3]])
    assert [row["split"] for row in project.export().values()] == ["diag"] * 3 + ["train"]
    bridge = {"id": "x", "text": "fog", "pairs": "b, c"}
    assert "line 1" in project.add([bridge])["error"]


def test_val_and_challenge_take_whole_groups(site):
    project = site.project(0)
    project.add(customers(60, size=2), labels=True, group_column="customer")
    project.add(customers(60, size=1, prefix="free"), group_column="customer")
    project.add(customers(60, size=1, prefix="more")[30:], group_column="customer")
    project.admin.post(project.path("/val"), share=0.2)
    assert list(splits_by_group(project).values()).count("val") == 6
    probe = {"classes": texts.CLASSES[:2], "size": 60, "challenge": True}
    project.finished(project.admin.post(project.path("/boundaries"), **probe)["job"])
    hard = [group for group, split in splits_by_group(project).items() if split == "challenge"]
    assert hard
    assert all(int(group[1:]) >= 30 for group in hard)


@pytest.mark.parametrize("modality", ["text", "table"])
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_the_group_survives_an_export(sqlite_site, modality, suffix):
    project = sqlite_site.project(0, test_size=100)
    project.add(customers(20), group_column="customer", modality=modality)
    with (path := sqlite_site.folder / f"out.{suffix}").open("wb") as file:
        project.admin.export("p", file, suffix)
    copy = sqlite_site.project(0, name="copy")
    assert copy.finished(copy.admin.upload("copy", path))["error"] is None
    assert splits_by_group(copy) == splits_by_group(project)


def test_the_interval_holds_when_a_groups_items_are_right_or_wrong_together():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(1, 41), 10)
    members = [Member(at, 1, 0, "", None, None, None, group=it) for at, it in enumerate(groups)]
    sample = Sample(classes.Scheme("single", []), members, np.ones(400), 1)
    held = []
    for _ in range(400):
        right = rng.random(400) < rng.beta(1.6, 0.4, 40)[groups - 1]
        found = sample.estimate(np.column_stack([right, np.ones((400, 2), int)]))
        assert (found.score, found.n) == (pytest.approx(right.mean()), 400)
        held.append(found.low <= 0.8 <= found.high)
    assert np.mean(held) > 0.92
