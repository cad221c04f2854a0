import socket
from contextlib import chdir

from goldloop.settings import Settings
from goldloop.web import nearby

SERVER = ("http://127.0.0.1:8000", "gl_token")


def test_another_machine_that_shares_the_home_finds_no_server(tmp_path, monkeypatch):
    settings = Settings(tmp_path, f"sqlite:///{tmp_path}/goldloop.db", f"{tmp_path}/store")
    with nearby.published(settings, *SERVER), chdir(tmp_path):
        assert nearby.find(settings) == SERVER
        monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
        assert nearby.find(settings) is None


def test_a_relative_database_is_another_one_from_another_folder(tmp_path):
    settings = Settings(tmp_path, "sqlite:///goldloop.db", f"{tmp_path}/store")
    with nearby.published(settings, *SERVER):
        assert nearby.find(settings) == SERVER
        with chdir(tmp_path):
            assert nearby.find(settings) is None
