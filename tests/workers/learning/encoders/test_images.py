import hashlib
import io
import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from sklearn.datasets import load_digits

from goldloop.errors import Refusal
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.encoders.images import DINOV2, PIXELS, default_encoders, load_encoder
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.simulation import simulate

DIGITS = load_digits()
GREYS = (DIGITS.images * (255 / 16)).astype(np.uint8)
CLASSES = Classes(list("0123456789"))
NO_LABELS = Labels(np.empty(0, dtype=np.int64), [], np.ones(0))


def saved(image, form="PNG"):
    file = io.BytesIO()
    image.save(file, form)
    return file.getvalue()


def files(greys):
    return [saved(Image.fromarray(each)) for each in greys]


def pictures(greys, encoded=True):
    contents = files(greys)
    vectors = {PIXELS: load_encoder(PIXELS).encode(contents)} if encoded else {}
    return Items([hashlib.sha256(file).hexdigest() for file in contents], vectors, "image")


def test_the_encoder_that_needs_no_download_runs_first():
    assert default_encoders([]) == [PIXELS, DINOV2]


def test_every_mode_of_one_picture_is_encoded_alike():
    grey = Image.fromarray(GREYS[0])
    forms = [saved(grey.convert(mode)) for mode in ("L", "RGB", "RGBA", "LA", "P")]
    forms += [saved(grey.convert("CMYK"), "TIFF"), saved(grey.convert("F"), "TIFF")]
    forms += [saved(Image.fromarray(GREYS[0].astype(np.uint16) * 257))]
    forms += [saved(grey.resize((640, 480), Image.Resampling.BICUBIC), "JPEG")]
    vectors = load_encoder(PIXELS).encode([*forms, *files(GREYS[1:2])]).astype(float)
    alike = vectors @ vectors[0] / 2
    assert alike[:-1].min() > 0.98
    assert alike[-1] < 0.8


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_clear_ground_is_seen(ink):
    layers = np.stack([np.full_like(GREYS[:2], ink), GREYS[:2]], -1)
    first, second = load_encoder(PIXELS).encode(files(layers)).astype(float)
    assert first @ second / 2 < 0.8


def test_blank_tiny_and_no_images_are_encoded():
    encoder = load_encoder(PIXELS)
    vectors = encoder.encode([saved(Image.new("L", size)) for size in ((1, 1), (3000, 1))])
    assert vectors.dtype == np.float16
    assert np.isfinite(vectors).all()
    assert encoder.encode([]).shape == (0, vectors.shape[1])


def test_a_broken_file_is_refused():
    with pytest.raises(Refusal, match="cannot be read"):
        load_encoder(PIXELS).encode([files(GREYS[:1])[0][:60]])


def test_dinov2_gives_its_class_token_and_mean_patch():
    try:
        encoder = load_encoder(DINOV2)
    except EncoderUnavailable as error:
        pytest.skip(str(error))
    image = Image.fromarray(GREYS[0]).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    colours = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.AutoModel.from_pretrained(DINOV2, local_files_only=True)
    with torch.inference_mode():
        states = model(torch.tensor(colours).float().permute(2, 0, 1)[None]).last_hidden_state[0]
    halves = torch.tensor(encoder.encode(files(GREYS[:1]))).float().view(2, -1)
    wanted = torch.stack([states[0], states[1:].mean(0)])
    assert torch.cosine_similarity(halves, wanted).min() > 0.99


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SMALL |= {"intermediate_size": 16}
VIT = SMALL | {"image_size": 32, "patch_size": 8}
FAMILIES = {
    "vit": VIT,
    "resnet": {"embedding_size": 8, "hidden_sizes": [16], "depths": [1]},
    "clip": {"vision_config": VIT, "text_config": SMALL},
}


def local_model(folder, family, config, size):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **config)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    if size:
        settings = {"size": size, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
        (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.mark.parametrize("family", FAMILIES)
def test_other_families_load_from_a_folder(family, tmp_path):
    encoder = load_encoder(local_model(tmp_path, family, FAMILIES[family], {"shortest_edge": 32}))
    contents = files(GREYS[:10])
    vectors = encoder.encode(contents)
    assert vectors.shape == (10, 32)
    assert len(np.unique(vectors, axis=0)) == 10
    np.testing.assert_allclose(encoder.encode(contents[9:])[0], vectors[9], atol=1e-2)


@pytest.mark.parametrize(("size", "cause"), [(None, "not an image model"), (32, "cannot encode")])
def test_a_text_model_is_refused(size, cause, tmp_path):
    with pytest.raises(EncoderUnavailable, match=cause):
        load_encoder(local_model(tmp_path, "bert", SMALL, size))


def test_digits_are_learned_from_pixels_alone():
    pool, test = prepare_pool(pictures(GREYS[:600])), pictures(GREYS[600:900])
    truth = DIGITS.target.tolist()
    steps = list(simulate(pool, truth[:600], CLASSES, test, truth[600:900], Request(20), 3))
    assert steps[-1].score > 0.88


@pytest.mark.parametrize("encoded", [True, False])
def test_with_no_label_there_is_a_batch_and_no_guess(encoded):
    items = pictures(GREYS[:50], encoded)
    outcome = run_round(prepare_pool(items), CLASSES, NO_LABELS, Request(10), items)
    assert len(set(outcome.picks)) == 10
    assert outcome.picked is outcome.held_out is None
    assert outcome.suggestions == [[]] * 10


def test_class_names_are_no_examples():
    pool = prepare_pool(pictures(GREYS[:50]))
    labels = Labels(np.arange(20), DIGITS.target[:20], np.ones(20))
    assert run_round(pool, CLASSES, labels, Request(5)).model["centres"] == 20


@pytest.mark.parametrize(("encoded", "grain"), [(True, 6), (False, 0)])
def test_near_copies_of_a_hard_image_take_two_places(encoded, grain):
    hard = GREYS[:10].mean(0) + grain * np.random.default_rng(0).random((200, 8, 8))
    items = pictures(np.concatenate([GREYS[:200], hard.astype(np.uint8)]), encoded)
    labels = Labels(np.arange(30), DIGITS.target[:30], np.ones(30))
    picks = run_round(prepare_pool(items), CLASSES, labels, Request(20, "entropy")).picks
    assert len(picks) == 20
    assert (picks >= 200).sum() == 2
