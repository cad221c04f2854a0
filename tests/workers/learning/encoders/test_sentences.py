import json
import re
import shutil

import httpx
import huggingface_hub.constants
import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from goldloop_workers.learning.device import encoding_dtype
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.encoders.sentences import (
    E5,
    MINILM,
    MULTILINGUAL,
    default_encoders,
    load_encoder,
    token_batches,
)


@pytest.fixture(scope="module")
def encoder():
    try:
        return load_encoder(MINILM)
    except EncoderUnavailable as error:
        pytest.skip(str(error))


@pytest.fixture
def folder(encoder, tmp_path):
    """A local model: the real encoder's files, with the large ones linked."""
    for path in encoder.folder.glob("*.*"):
        if path.suffix == ".safetensors":
            (tmp_path / path.name).symlink_to(path.resolve())
        elif path.is_file():
            shutil.copyfile(path, tmp_path / path.name)
    return tmp_path


def test_sorted_batches_equal_one_text_at_a_time(encoder, monkeypatch):
    monkeypatch.setattr(sentences, "CPU_BATCH_TOKENS", 40)
    texts = ["Where is my card?", "", "word " * 400, "x", "I was charged twice for one coffee."]
    for text, vector in zip(texts, encoder.encode(texts), strict=True):
        tokens = encoder.tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
        with torch.inference_mode():
            output = encoder.model(**tokens.to(encoder.model.device), output_hidden_states=True)
        layers = [normalize(output.hidden_states[i].float().mean(1))[0].cpu() for i in (6, 5)]
        assert np.allclose(vector, torch.cat(layers).numpy(), atol=0.01)


def test_any_text_or_none_can_be_encoded(encoder):
    assert encoder.encode([]).shape == (0, 768)
    vectors = encoder.encode(["\ud800", "\0", "語" * 100_000])
    assert vectors.dtype == np.float16
    assert np.isfinite(vectors).all()


def test_batches_hold_every_text_once_within_the_budget():
    lengths = np.random.default_rng(0).integers(1, 120, 500)
    batches = list(token_batches(lengths, 100))
    assert sorted(np.concatenate(batches)) == list(range(500))
    assert all(len(b) == 1 or len(b) * lengths[b].max() <= 100 for b in batches)


def test_a_local_folder_has_a_revision_that_follows_its_files(encoder, folder):
    local = load_encoder(str(folder))
    assert load_encoder(str(folder)) is local
    assert re.fullmatch(r"[\w-]+", local.revision)
    assert np.array_equal(local.encode(["hello"]), encoder.encode(["hello"]))

    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "text_prefix": "query: "}))
    changed = load_encoder.__wrapped__(str(folder))
    assert changed.revision != local.revision
    assert np.array_equal(changed.encode(["hello"]), encoder.encode(["query: hello"]))


def test_pickled_or_damaged_weights_are_refused(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(EncoderUnavailable, match="safetensors"):
        load_encoder(str(folder))
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(EncoderUnavailable, match="could not be loaded"):
        load_encoder(str(folder))


def test_with_no_network_the_download_is_never_started(monkeypatch):
    def unreachable(*_, **__):
        raise httpx.ConnectError("no route")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(httpx, "head", unreachable)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: pytest.fail("slow"))
    with pytest.raises(EncoderUnavailable, match="no route"):
        load_encoder("someone/absent")


def test_a_timeout_too_large_for_a_socket_is_shortened(monkeypatch):
    def download(*_, **__):
        raise TimeoutError(f"waited {huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT} s")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 2**31)
    monkeypatch.setattr(httpx, "head", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(EncoderUnavailable, match="waited 86400 s"):
        load_encoder("someone/absent")


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(EncoderUnavailable, match="neither a folder"):
        load_encoder(str(tmp_path / "absent"))


@pytest.mark.parametrize(
    ("capabilities", "dtype"), [({}, torch.float32), ({"avx512_bf16": True}, torch.bfloat16)]
)
def test_bfloat16_is_used_only_where_it_is_native(monkeypatch, capabilities, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert encoding_dtype(torch.device("cpu")) == dtype


ENGLISH = ["Where is my new card?", "The café charged me twice", "Refund has not arrived"]


@pytest.mark.parametrize("texts", [ENGLISH, ["printer jam", "vpn down"], [], [""], ["12 34"]])
def test_english_gets_the_english_encoders(texts):
    assert default_encoders(texts) == [MINILM, E5]


@pytest.mark.parametrize(
    "text",
    [
        "Je ne trouve pas ma carte",
        "Meine Karte ist noch nicht angekommen",
        "No puedo pagar con mi tarjeta",
        "Ik ben mijn pas kwijt",
        "Saya tidak bisa masuk",
        "カードが届きません",
        "Где моя карта?",
    ],
)
def test_other_languages_get_the_multilingual_one_even_among_english(text):
    assert default_encoders([text]) == default_encoders([text, *ENGLISH]) == [MULTILINGUAL]
