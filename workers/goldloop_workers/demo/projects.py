"""Creating the demo projects."""

import json
from pathlib import Path

from goldloop import local
from goldloop.client import project_path
from goldloop.store import Store

DATA = Path(__file__).with_name("data")
YOURS = "demo-label-me"
SIMULATED = "demo-simulated-team"
PRICES = {"currency": "$", "answer_price": "0.05", "review_price": "0.10"}


def set_up(store: Store) -> None:
    """Do whatever an earlier start has not. Projects that exist are left as they are."""
    described = json.loads((DATA / "projects.json").read_text(encoding="utf-8"))
    plans = {
        YOURS: ("support", {"budget": 20, "batch": 16, "test_share": 0.2}),
        SIMULATED: ("tickets", {"budget": 40, "batch": 24, "test_share": 0.3}),
    }
    with local.client(store) as api:
        existing = {each["name"] for each in api.get("/projects")["projects"]}
        for name, (data, settings) in plans.items():
            if name not in existing:
                api.post("/projects", name=name, **described[data], **PRICES, **settings)
            if not api.get(project_path(name, "/jobs"))["jobs"]:
                api.upload(name, DATA / f"{data}.csv", ignore_labels=True)
