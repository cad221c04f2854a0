import numpy as np
import pytest

from goldloop import packages
from goldloop.evaluation import Predictions
from goldloop.store.tables import Project
from goldloop.tasks import TASKS
from goldloop.tasks.marks import unpack
from goldloop_workers import load_model
from goldloop_workers.jobs.packaging import model_of
from tests.support import texts
from tests.support.models import exported, taught


def served(project, number=None):
    """The service's model, and the round's own answers and confidence for the test items."""
    with project.site.store.read() as session:
        row = session.query(Project).one()
        played = packages.find_round(session, row, number)
        stored = Predictions.from_bytes(played.predictions)
    values = unpack(TASKS[row.task], stored.marks, len(stored.item_ids))
    return model_of(project.site.store, row, played), values, stored.confidence


@pytest.mark.parametrize(
    ("task", "head"),
    [
        ("single", "default"),
        ("single", "logistic"),
        ("multilabel", "default"),
        ("multilabel", "logistic"),
        ("spans", "default"),
        ("spans", "cnn-cnn-lstm"),
    ],
)
def test_the_folder_the_service_and_the_round_predict_alike(sqlite_site, task, head):
    project, test = taught(sqlite_site, task=task, head=head)
    given = [each["text"] for each in test]
    live, _, confidence = served(project)
    model = load_model(folder := exported(project))
    found = model.predictions(given)
    assert found == live.predictions(given) == served(project)[0].predictions(given)
    assert [each.confidence for each in found] == pytest.approx(confidence, abs=1e-4)
    assert model.card.agreed == model.card.checked == len(test)
    assert list(model.classes_) == texts.CLASSES
    assert model.predict_proba(given).shape == (len(test), 3)
    assert model.predict_proba([]).shape == (0, 3)

    said = model.predict(given)
    if task == "spans":
        said = [[{k: it[k] for k in ("start", "end", "label")} for it in each] for each in said]
    elif task == "multilabel":
        said = [list(model.classes_[each == 1]) for each in said]
    right = np.mean([a == b[project.field] for a, b in zip(said, test, strict=True)])
    assert right > 0.7
    assert not any(
        each.encode() in file.read_bytes() for file in folder.iterdir() for each in given
    )
