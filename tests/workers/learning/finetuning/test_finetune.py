from dataclasses import replace

import numpy as np
import pytest
import torch

from goldloop.errors import Refusal
from goldloop_workers.learning.encoders.sentences import MINILM, load_encoder
from goldloop_workers.learning.finetuning import finetune
from goldloop_workers.learning.finetuning.finetune import Examples, Pieces, plan_steps
from goldloop_workers.learning.finetuning.schedule import Recipe
from goldloop_workers.learning.single import deep

# The classes cut across the topics, which is all that the pretrained encoder sees.
TEXTS = [f"{word} {topic}" for topic in ("rain", "soup", "golf", "tax") for word in ("no", "more")]
EXAMPLES = Examples(TEXTS, np.arange(8) % 2, np.ones(8), np.ones(8, dtype=bool))
ONE_STEP = Recipe(epochs=1, most_epochs=1)


@pytest.fixture
def encoder():
    return load_encoder(MINILM)


def quiet(share):
    pass


def fine_tune(start, examples, *rest):
    return finetune.fine_tune(start, deep.pieces(start, examples.texts), examples, *rest)


def separation(encoder):
    vectors = encoder.encode(TEXTS).astype(np.float32)
    return np.linalg.norm(vectors[::2].mean(0) - vectors[1::2].mean(0)) / vectors.std(0).mean()


def gradients(encoder, examples, pass_tokens=1_000):
    pieces = deep.pieces(encoder, TEXTS)
    trainer = finetune._Trainer(encoder, pieces, examples, encoder.encode(TEXTS), Recipe())
    trainer.model.eval()
    trainer.dtype, trainer.pass_tokens = torch.float32, pass_tokens
    trainer.step(np.arange(8), 0, lambda: None)
    return trainer.directions.grad.cpu().numpy()


def short_of_memory(monkeypatch, most_texts):
    real = deep.pool_tokens

    def pool_tokens(layers, mask, *rest):
        if len(mask) > most_texts:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(layers, mask, *rest)

    monkeypatch.setattr(deep, "pool_tokens", pool_tokens)


def test_training_parts_the_classes_in_a_copy_that_loads_from_safetensors(encoder, tmp_path):
    start, shares = replace(encoder, prefix="query: "), []
    before = separation(start)
    fine_tune(start, EXAMPLES, Recipe(most_epochs=4), tmp_path, shares.append)
    tuned = load_encoder(str(tmp_path))
    assert separation(tuned) > 1.2 * before
    assert separation(start) == before
    assert tuned.prefix == "query: "
    assert {each.suffix for each in tmp_path.iterdir()} <= {".json", ".txt", ".safetensors"}
    assert shares == sorted(shares)
    assert 0 <= shares[0] < shares[-1] < 1


def test_mixed_precision_keeps_the_weights_in_float32(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(finetune, "_training_dtype", lambda device: torch.bfloat16)
    two = Examples(TEXTS[:2], np.arange(2), np.ones(2), np.ones(2, dtype=bool))
    assert fine_tune(encoder, two, ONE_STEP, tmp_path, quiet).precision == "bfloat16"
    assert '"dtype": "float32"' in (tmp_path / "config.json").read_text()


def test_a_label_of_no_weight_teaches_nothing(encoder):
    weighted = replace(EXAMPLES, weights=np.array([0.0] + [1.0] * 7))
    flipped = replace(weighted, classes=np.array([1, *EXAMPLES.classes[1:]]))
    assert gradients(encoder, flipped) == pytest.approx(gradients(encoder, weighted), abs=1e-6)


def test_after_running_out_of_memory_smaller_passes_give_the_same_step(encoder, monkeypatch):
    whole = gradients(encoder, EXAMPLES)
    short_of_memory(monkeypatch, 3)
    assert gradients(encoder, EXAMPLES) == pytest.approx(whole, abs=1e-5)


def test_no_memory_for_one_text_is_refused(encoder, tmp_path, monkeypatch):
    short_of_memory(monkeypatch, 0)
    with pytest.raises(Refusal, match="out of memory on a single text"):
        fine_tune(encoder, EXAMPLES, ONE_STEP, tmp_path, quiet)


def test_a_report_that_raises_stops_training_and_leaves_nothing(encoder, tmp_path):
    def stop(share):
        if share:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fine_tune(encoder, EXAMPLES, Recipe(), tmp_path, stop)
    assert not list(tmp_path.iterdir())


def planned(epochs, **fields):
    examples = Examples([""] * 100, np.arange(100) // 90, np.ones(100), np.ones(100, dtype=bool))
    pieces = Pieces(np.arange(100), np.arange(100) % 7, np.ones(100, dtype=int), None, {})
    recipe = Recipe(epochs, epochs, batch=8)
    return np.concatenate(plan_steps(pieces, replace(examples, **fields), recipe))


def test_continuing_takes_every_new_example_and_replays_some_old_ones():
    seen = np.bincount(planned(3, new=np.arange(100) < 10), minlength=100)
    assert (seen[:10] == 3).all()
    assert seen[10:].sum() == 3 * 20
    assert np.count_nonzero(seen[10:]) > 20


def test_a_curriculum_starts_on_the_easy_part_of_each_class_and_ends_on_all():
    rows = planned(2, easiness=-np.arange(100.0))
    assert sorted(rows[:40]) == [*range(36), *range(90, 94)]
    assert sorted(rows[40:]) == list(range(100))
