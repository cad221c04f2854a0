import os
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

from goldloop import Refusal
from goldloop.client import rows
from goldloop.errors import JobFailed
from tests.support import texts


def test_the_daily_work(new_project, tmp_path, caplog):
    records = texts.rows(60)
    project, truth = new_project(test_size=10), texts.truth(records)
    assert project.update(budget=100, batch=12).batch == 12
    assert [each.name for each in project.guide().classes] == texts.CLASSES
    assert project.add(texts.write(tmp_path / "a.jsonl", records, False)).summary.startswith(
        "Added"
    )
    assert project.start_round().state == "done"
    *answered, skipped, flagged = project.take(8)
    for each in answered:
        project.answer(each, truth[each.item.id])
    project.skip(skipped)
    project.flag(flagged, "Unclear")
    assert isinstance(skipped.expires_at, datetime)
    pool = project.export()
    assert "left out" in caplog.text
    assert project.make_gold(pool.set_index("id")["label"].dropna()[:2]) == 2
    progress = project.progress()
    assert (progress.counts.gold, progress.spent, progress.rounds[0].number) == (2, 8, 1)
    assert len(pool) == 60 - progress.counts.splits["test"] < len(project.export(test=True))

    project.export_file(path := tmp_path / "out.csv")
    with pytest.raises(Refusal, match="format"):
        project.export_file(path, "pdf")
    assert list(pd.read_csv(path)["id"]) == list(pool["id"])
    gold = project.export(tier="gold_verified", split=["train"], classes=texts.CLASSES)
    assert len(gold) == 2
    assert project.export(split="diag").empty
    with pytest.raises(Refusal, match="is empty"):
        project.export(item=[])


def test_no_work_says_why(new_project):
    work = new_project().take()
    assert not work and work.message


def test_waiting_ends_with_a_failure_or_a_timeout(sqlite_site):
    project = sqlite_site.admin().create_project("p", texts.CLASSES, encoders=[])
    job = project.add([{"text": "a", "label": "unknown"}], wait=False)
    with pytest.raises(TimeoutError, match="still queued"):
        project.wait(timeout=0)
    sqlite_site.run_jobs()
    assert project.wait() is None
    with pytest.raises(JobFailed, match="unknown"):
        project.wait(job)


def test_bars_show_only_where_they_are_watched_or_asked_for(new_project, capsys, monkeypatch):
    project = new_project()
    project.add(["rain"])
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    project.add(["snow"])
    shown = capsys.readouterr()
    assert "Upload list.jsonl" in shown.err and not shown.out
    project.api.progress = False
    project.add(["fog"])
    assert capsys.readouterr() == ("", "")


def test_the_examples_in_the_docs_run(server, token, tmp_path):
    page = (Path(__file__).parents[3] / "docs/client.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(list(filter(None, blocks[0].splitlines()))) <= 10
    labels = ["billing", "shipping", "other", None]
    records = [row | {"label": labels[at % 4]} for at, row in enumerate(texts.rows(120))]
    pd.DataFrame(records).to_csv(tmp_path / "messages.csv", index=False)
    checks = "assert labelled['label'].notna().sum() >= 60 and len(labelled) == 120"
    given = os.environ | {"GOLDLOOP_URL": server.url, "GOLDLOOP_TOKEN": token}
    script = [sys.executable, "-c", "\n".join([blocks[0], checks, *blocks[1:]])]
    done = subprocess.run(script, cwd=tmp_path, env=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_predictions_keep_the_shape_and_order_of_what_was_asked(server, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_ITEMS", 4)
    project = server.api().create_project("asked", encoders=[], auto_rounds=False, test_size=0)
    project.add(texts.rows(90))
    project.start_round(0)
    frame = pd.DataFrame(texts.rows(10, seed=1), index=list("abcdefghij"))
    said = project.predict(frame.rename(columns={"text": 0}), text_column=0)
    assert said[["id", "label"]].equals(frame[["id", "label"]])
    assert [each.label for each in project.predict(frame["text"])] == list(frame["label"])
    assert project.predict(frame["text"]["a"]).label == "weather"
    assert list(project.stream(frame)["label"]) == list(frame["label"])
    assert project.predict([]) == [] and project.predict(frame[:0]).empty
    with pytest.raises(Refusal, match="is a text, and None is not"):
        project.predict([None])
    with pytest.raises(Refusal, match=r"After the first 4 items: items\.1\.text: is blank"):
        project.stream(["rain"] * 5 + [" "])
    with pytest.raises(Refusal, match="cannot be sent"):
        project.api.call("PATCH", "/projects/asked/stream", {"share": float("nan")})
