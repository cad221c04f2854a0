import io
import socket
import subprocess
import sys

import httpx
import pytest

from goldloop import Client, Refusal
from goldloop.client import ClearTextWarning
from goldloop.errors import Conflict, NotFound, NotSignedIn, Unreachable
from tests.support import proxy, texts

pytestmark = pytest.mark.usefixtures("quick_retries")
QUIET = {"encoders": [], "auto_rounds": False, "test_size": 0}


@pytest.fixture
def network(server):
    with proxy.faulty(server.url) as it:
        yield it


@pytest.fixture
def api(network, token):
    with Client(network.url, token) as it:
        yield it


def test_a_write_whose_reply_is_lost_happens_once(network, api):
    def despite_faults(call, *arguments, **options):
        network.faults += ["drop", 502, "cut", (503, {}), 504, (429, {"Retry-After": "0"})]
        outcome = call(*arguments, **options)
        assert not network.faults
        return outcome

    project = despite_faults(api.create_project, "lossy", texts.CLASSES, **QUIET)
    added = despite_faults(project.add, [each["text"] for each in texts.rows(30)])
    assert (added.result["added"], added.result["skipped"]) == (30, 0)
    despite_faults(project.start_round, 10)
    kinds = [job.kind for job in project.jobs()]
    assert (kinds.count("import"), kinds.count("round")) == (1, 1)
    work = despite_faults(project.take, 3)
    assert (len(work), project.progress().counts.leased) == (3, 3)
    despite_faults(project.answer, work[0], "sport")
    despite_faults(project.make_gold, {work[0].item.id: "weather"})
    assert project.progress().spent == 2
    assert despite_faults(project.export).equals(project.export())

    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    network.faults += ["cut"]
    with pytest.raises(Unreachable, match="partial"):
        api.export("lossy", Pipe())


def test_retries_end_with_a_message_that_says_what_is_known(network, api):
    network.faults += [(503, {})] * 7
    with pytest.raises(Unreachable, match=r"503 Service Unavailable.*may or may not"):
        api.create_project("never")
    assert len(network.seen) == 7
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        absent = Client(f"http://127.0.0.1:{unheard.getsockname()[1]}", "gl_x")
        with pytest.raises(Unreachable, match="that the server is running"):
            absent.projects()


def test_a_refusal_has_its_type_and_is_not_retried(network, api):
    with pytest.raises(NotFound, match="no project 'absent'"):
        api.project("absent")
    assert len(network.seen) == 1
    with Client(network.url + "/api/v1/", "gl_wrong") as stranger, pytest.raises(NotSignedIn):
        stranger.projects()
    api.create_project("twice", **QUIET)
    assert api.create_project("twice", exist_ok=True).name == "twice"
    with pytest.raises(Conflict):
        api.create_project("twice", task="spans", exist_ok=True)
    network.faults += [(200, {})]
    with pytest.raises(Unreachable, match="is not Goldloop"):
        api.projects()


def test_a_token_follows_no_redirect(server, network, api):
    with proxy.faulty(server.url) as elsewhere:
        network.faults += [(307, {"Location": f"{elsewhere.url}/api/v1/projects"})]
        with pytest.raises(Refusal, match=f"If you trust {elsewhere.url},"):
            api.projects()
    assert not elsewhere.seen


def test_a_token_in_clear_is_warned_of_unless_it_stays_on_this_machine():
    nowhere = httpx.MockTransport(lambda request: httpx.Response(500))
    with pytest.warns(ClearTextWarning, match="goldloop.example"):
        Client("http://goldloop.example", "gl_secret", nowhere)
    for url in ("https://goldloop.example", "http://localhost:1", "http://[::1]:1"):
        assert "secret" not in repr(Client(url, "gl_secret", nowhere))


@pytest.mark.parametrize(
    ("url", "token", "message"),
    [
        (None, "gl_x", "GOLDLOOP_URL"),
        ("http://localhost", None, "GOLDLOOP_TOKEN"),
        ("localhost:8000", "gl_x", "https://"),
        ("http://localhost", "gl_\nx", "not an API token"),
    ],
)
def test_a_missing_or_malformed_setting_is_named(monkeypatch, url, token, message):
    monkeypatch.delenv("GOLDLOOP_URL", raising=False)
    monkeypatch.delenv("GOLDLOOP_TOKEN", raising=False)
    with pytest.raises(Refusal, match=message):
        Client(url, token)


def test_the_client_loads_no_heavy_library():
    code = "import sys; from goldloop import Client, Project; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "numpy", "sqlalchemy", "flask", "pydantic", "torch"} & set(loaded)
