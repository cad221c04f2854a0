import torch

from goldloop_workers.learning.single.families import Families
from tests.support import texts

CLASSES = ["weather", "None", *({"name": name, "parent": "None"} for name in ("cooking", "sport"))]


def test_subclasses_of_none_are_learned_apart_and_reported_as_one(sqlite_site):
    project = sqlite_site.project(0, classes=CLASSES)
    project.add(texts.rows(60), labels=True)
    # Whoever labelled these did not tell one negative from another, or told them wrongly.
    swapped = {"weather": "weather", "cooking": "None", "sport": "cooking"}
    tests = [each | {"label": swapped[each["label"]]} for each in texts.rows(30, 1, "d")]
    project.add(tests, labels=True, split="diag", gold=True)
    project.round(0)
    found = project.get("/analysis", split="diag")["findings"]
    assert found["micro"]["score"] == 1
    assert [(each["name"], each["items"]) for each in found["classes"]] == [
        ("weather", 10),
        ("None", 20),
    ]
    assert (found["false_positives"]["score"], found["false_positives"]["n"]) == (0, 20)
    assert [each["value"] for each in found["slices"]["subclass"]] == ["cooking"]
    assert project.export()["t2"]["label"] == "sport"


def test_subclasses_add_up_to_outweigh_a_likelier_class():
    families = Families.of(4, {2: 1, 3: 2}, torch.device("cpu"))
    chosen, chance = families.likeliest(torch.tensor([[0.4, 0.05, 0.25, 0.3], [0.6, 0, 0.4, 0]]))
    assert chosen.tolist() == [3, 0]
    assert torch.allclose(chance, torch.tensor([0.6, 0.6]))


def test_a_span_of_a_subclass_is_scored_as_its_class(sqlite_site):
    project = sqlite_site.project(0, task="spans", classes=CLASSES)
    project.add(texts.with_spans(90), labels=True)
    project.add(texts.with_spans(20, 1, "d"), labels=True, split="diag", gold=True)
    project.round(0)
    found = project.get("/analysis", split="diag")["findings"]
    assert {each["true"] for each in found["confusion"]} - {None} == {"weather", "None"}
    assert found["micro"]["score"] > 0.8
