"""Creating the demo projects."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from goldloop.client import project_path
from goldloop.store import Store
from goldloop.web import local
from goldloop_workers.demo import digits

DATA = Path(__file__).with_name("data")
YOURS = "demo-label-me"
DIGITS = "demo-digits"
SIMULATED = "demo-simulated-team"
PRICES = {"currency": "$", "answer_price": "0.05", "review_price": "0.10"}


def set_up(store: Store) -> None:
    """Do whatever an earlier start has not. Projects that exist are left as they are."""
    described = json.loads((DATA / "projects.json").read_text(encoding="utf-8"))
    plans = {
        YOURS: (described["support"], {"budget": 20, "batch": 16, "test_share": 0.2}),
        SIMULATED: (described["tickets"], {"budget": 40, "batch": 24, "test_share": 0.3}),
        DIGITS: (digits.PROJECT, {"budget": 100, "batch": 20, "test_share": 0.2}),
    }
    with local.client(store) as api, TemporaryDirectory() as folder:
        files = {
            YOURS: lambda: DATA / "support.csv",
            SIMULATED: lambda: DATA / "tickets.csv",
            DIGITS: lambda: digits.write(Path(folder, "digits.zip")),
        }
        existing = {each["name"] for each in api.get("/projects")["projects"]}
        for name, (description, settings) in plans.items():
            if name not in existing:
                api.post("/projects", name=name, **description, **PRICES, **settings)
            if not api.get(project_path(name, "/jobs"))["jobs"]:
                api.upload(name, files[name](), ignore_labels=True)
