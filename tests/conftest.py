import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# Tests run two at a time, on two cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
GIT_OVERRIDES = {"EMAIL", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_DIR", "GIT_INDEX_FILE"}
SLOWEST = ["test_pipeline", "test_upgrade", "test_installed", "test_effects", "test_honesty"]


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that both workers finish together."""
    places = {name: place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Nothing of the developer's is read or written, and no real host is asked."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TGG_CACHE", str(home / "cache"))
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        # An identity or a repository named by the environment would override the above.
        for name in [*os.environ]:
            if name.startswith(("GIT_AUTHOR_", "GIT_COMMITTER_")) or name in GIT_OVERRIDES:
                patch.delenv(name)
        patch.setenv("DVC_SITE_CACHE_DIR", str(home / "dvc"))
        patch.setenv("DVC_NO_ANALYTICS", "1")
        patch.setenv("DVC_TEST", "1")  # Turns off DVC's check for updates.
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("TGG_PRECISION", "float32")  # Whatever the processor has.
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TGG_DATASETS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TGG_DATASETS does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A server on loopback. Each request takes the next of `faults`, then all is well."""
    monkeypatch.setenv("TGG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tgg.read.benchmarks.download.FIRST_PAUSE_SECONDS", 0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            host.starts.append(start)
            fault = host.faults.pop(0) if host.faults else None
            host.versions.append(version := self.headers.get("If-Range"))
            is_stale = version not in (None, *host.headers.values()) and fault != "no If-Range"
            start = 0 if fault == "no ranges" or is_stale else start
            status = fault if isinstance(fault, int) else 206 if start else 200
            body = host.content[start:] if status < 400 else b""
            self.send_response(status)
            for name, value in (host.headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.content, host.faults, host.starts = b"", [], []
        host.headers, host.versions = {}, []
        host.url = f"http://127.0.0.1:{host.server_port}/file"
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        host.shutdown()


@pytest.fixture
def with_model(tmp_path, monkeypatch):
    """Work in a folder that has the toy's `model`, and its test rows as `rows.csv`."""
    from tests.made_up import toy_frames, toy_model

    monkeypatch.chdir(tmp_path)
    toy_model().save("model")
    samples = toy_frames()[1].query("split == 'test'").drop(columns="split")
    samples[samples.columns[::-1]].to_csv("rows.csv", index=False)


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Work in a folder that has a `model` of names and a `pile.csv`, whose labels these are."""
    import tgg
    from tests.made_up import QUICK, write_pile_world

    monkeypatch.chdir(tmp_path)
    found = write_pile_world(tmp_path)
    tgg.fit("names", "model", params=QUICK)
    return found


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Work in a folder that has a tiny encoder, `joint`, and a `pile` of three colours."""
    from tests import tiny_encoders

    monkeypatch.chdir(tmp_path)
    tiny_encoders.write_joint(tmp_path / "joint")
    for colour in ("red", "blue", "green"):
        tiny_encoders.write_pictures(Path("pile", colour), colour, 6)
