"""The example in docs/strategies.md, found through real distribution metadata."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from goldloop.errors import Refusal
from goldloop.plugins import HEADS, STRATEGIES, installed
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.plugins import find_head, find_strategy
from goldloop_workers.learning.round import run_round

GUIDE = (Path(__file__).parents[3] / "docs/strategies.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Lay the example out as pip would, and return its module's path."""
    project = tomllib.loads(block("toml"))["project"]
    metadata = tmp_path / "my_plugins-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-plugins\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {target}\n"
            for group, entries in project["entry-points"].items()
            for name, target in entries.items()
        )
    )
    path = tmp_path / "my_plugins.py"
    path.write_text(block("python"))
    monkeypatch.syspath_prepend(tmp_path)
    installed.cache_clear()
    yield path
    installed.cache_clear()
    sys.modules.pop("my_plugins", None)


def test_the_documented_strategy_and_head_run_a_round(module):
    rng = np.random.default_rng(0)
    truth = np.arange(45) % 3
    texts = ["".join(rng.choice(list("abcdefghijklmnop"), 20)) for _ in truth]
    vectors = np.eye(3).repeat(40, 1)[truth] + rng.normal(0, 0.05, (45, 120))
    pool = prepare_pool(Items(texts, {"own": vectors.astype(np.float32)}))
    rows = np.array([0, 3, 6, 9, 1, 4, 7, 10, 2, 5])
    labels = Labels(rows, truth[rows], np.ones(len(rows)))

    request = Request(4, "rarest-class", head="trees")
    outcome = run_round(pool, Classes(["a", "b", "c"]), labels, request)

    assert truth[outcome.picks].tolist() == [2] * 4
    assert "ExtraTreesClassifier" in outcome.model["summary"]
    assert outcome.out_of_fold.chances.shape == (10, 3)


def test_names_are_listed_without_loading_code_and_a_broken_plug_in_says_why(module):
    module.write_text("raise RuntimeError('no licence key')")
    assert "rarest-class" in installed(STRATEGIES)
    assert "trees" in installed(HEADS)
    with pytest.raises(Refusal, match=r"'trees' could not be loaded .* no licence key"):
        find_head("trees")


@pytest.mark.parametrize("find", [find_strategy, find_head])
def test_a_name_is_never_taken_for_code_to_import(module, find):
    with pytest.raises(Refusal, match="not among the installed"):
        find("my_plugins:trees")
    assert "my_plugins" not in sys.modules
