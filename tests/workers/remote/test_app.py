import ast
import inspect
import io
import os
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from goldloop_workers.learning.encoders.sentences import MINILM
from goldloop_workers.learning.items import to_arrays
from goldloop_workers.learning.learners import encoding
from goldloop_workers.remote import calls, shipment

pytest.importorskip("modal")
from modal._utils.async_utils import synchronizer
from modal_proto.api_pb2 import DATA_FORMAT_CBOR

from goldloop_workers.remote import app


def shipped():
    """What the SDK would upload, by where it would put it."""
    found, todo = {}, [synchronizer._translate_in(app.encode)]
    while todo:
        todo += (each := todo.pop())._deps_()
        for entry in getattr(each, "_entries", None) or ():
            found |= {str(there): here for here, there in entry.get_files_to_upload()}
    return found


@pytest.mark.parametrize("function", [app.encode, app.fine_tune])
def test_a_function_has_a_gpu_no_pickle_and_no_way_to_anything_else(function):
    about = function.info()
    assert (about.gpus, about.restrict_modal_access) == ([("L4", 1)], True)
    assert not (about.secrets or about.volumes or about.cloud_bucket_mounts)
    # What the SDK would declare when it deploys the function.
    declared = inspect.getclosurevars(synchronizer._translate_in(function)._load).nonlocals
    formats = [declared[f"supported_{way}_formats"] for way in ("input", "output")]
    assert formats == [[DATA_FORMAT_CBOR]] * 2


def test_the_image_has_what_learning_needs_and_none_of_the_service(tmp_path):
    files, imported = shipped(), set()
    assert not [it for it in files if {"store", "api", "jobs", "settings.py"} & {*Path(it).parts}]
    for there, here in files.items():
        (copy := tmp_path / Path(there).relative_to("/root")).parent.mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(here, copy)
        for node in ast.walk(ast.parse(copy.read_text())):
            imported |= {it.name for it in node.names} if isinstance(node, ast.Import) else set()
            imported |= {node.module} if isinstance(node, ast.ImportFrom) else set()
    outside = {it.partition(".")[0] for it in imported} - sys.stdlib_module_names
    # Modal brings its own SDK, and modAL's strategies only ever run in rounds.
    outside -= {"goldloop", "goldloop_workers", "modal", "modAL"}
    owners = packages_distributions()
    assert {owners[it][0].lower() for it in outside} == set(shipment.LIBRARIES)

    modules = (
        "single.deep",
        "spans.deep",
        "encoders.images",
        "tables.encoder",
        "multilabel.learner",
    )
    script = "; ".join(f"import goldloop_workers.learning.{each}" for each in modules)
    script += "; from goldloop_workers.remote import app; s = app.shipment"
    script += "; print(s.__file__, s.fingerprint())"
    alone = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    file, code = subprocess.check_output([sys.executable, "-c", script], text=True, **alone).split()
    assert (Path(file).is_relative_to(tmp_path), code) == (True, shipment.fingerprint())


def picture():
    Image.new("RGB", (9, 9), "red").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("modality", "task", "name", "contents"),
    [
        ("text", "single", "intfloat/e5-small-v2", ["a card", "my rent is late"]),
        ("text", "spans", MINILM, ["Ada went to Oslo", ""]),
        ("table", "multilabel", MINILM, ['{"note": "the parcel came a week late again"}']),
        ("image", "single", "facebook/dinov2-small", [picture()]),
    ],
    ids=["text", "spans", "table", "image"],
)
def test_it_encodes_as_a_worker_does(modality, task, name, contents):
    encoder = encoding(modality, task).load_encoder(name)
    reply = app.encode.local(calls.describe(encoder, modality, task) | {"contents": contents})
    np.testing.assert_equal(
        safetensors.numpy.load(reply["arrays"]), to_arrays(encoder.encode(contents))
    )


@pytest.mark.parametrize(("key", "cause"), [("code", "Deploy it again"), ("revision", "revision")])
def test_other_code_or_other_weights_are_refused(key, cause):
    request = calls.describe(encoding("text", "single").load_encoder(MINILM), "text", "single")
    assert cause in app.encode.local(request | {key: "older", "contents": ["a"]})["refusal"]


@pytest.mark.parametrize("name", ["../config.json", "weights.bin"])
def test_only_a_models_files_are_written(tmp_path, name):
    with pytest.raises(calls.Refusal, match="no file of a model"):
        calls.write_model({name: b""}, tmp_path)
