"""A private S3 server on loopback: SeaweedFS."""

import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import services

KEY, SECRET = "test-key", "test-secret"


def variables(endpoint):
    """With these, no client looks for a profile, a metadata address or Amazon."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": f"127.0.0.1,{os.environ.get('NO_PROXY', '')}",
    }


def point_at(monkeypatch, endpoint):
    for name in [each for each in os.environ if each.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in variables(endpoint).items():
        monkeypatch.setenv(name, value)


def _options(folder):
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    config = Path(folder, "s3.json")
    config.write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    parts = ("master", "volume", "filer", "s3")
    ports = set()
    while len(ports) < 2 * len(parts):
        ports.add(services.free_port())
    return {f"{part}.port{it}": ports.pop() for part in parts for it in ("", ".grpc")} | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 200,
        "master.raftHashicorp": "true",
        "master.electionTimeout": "200ms",
        "master.heartbeatInterval": "100ms",
        "volume.minFreeSpace": "50MiB",
        "filer.localSocket": f"{folder}/filer",
        "s3": "true",
        "s3.config": config,
        "s3.localSocket": f"{folder}/s3",
        "s3.port.iceberg": 0,
    }


@pytest.fixture(scope="session")
def s3_endpoint():
    """The address of a server with one bucket, named goldloop."""
    s3fs = pytest.importorskip("s3fs")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    program = shutil.which("weed", path=path) or pytest.skip("SeaweedFS (weed) is not installed")
    with tempfile.TemporaryDirectory() as folder:
        options = _options(folder)
        endpoint = f"http://127.0.0.1:{options['s3.port']}"

        def ready():
            with pytest.MonkeyPatch.context() as monkeypatch:
                point_at(monkeypatch, endpoint)
                once = {"retries": {"total_max_attempts": 1}}
                client = s3fs.S3FileSystem(skip_instance_cache=True, config_kwargs=once)
                client.makedirs("goldloop", exist_ok=True)
                return client.pipe_file("goldloop/ready", b"yes")

        command = [program, "server", *(f"-{name}={value}" for name, value in options.items())]
        # It reads settings from the home and the working folder.
        private = {"cwd": folder, "env": {"HOME": folder, "TMPDIR": folder}}
        with services.Service(endpoint, command, ready, Exception, signal.SIGKILL, **private):
            yield endpoint


@pytest.fixture
def s3_url(s3_endpoint, monkeypatch):
    """An empty store. The variables that reach it are set, here and for new processes."""
    point_at(monkeypatch, s3_endpoint)
    return f"s3://goldloop/{os.urandom(6).hex()}"
