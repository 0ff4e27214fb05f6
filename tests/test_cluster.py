"""Encoding on Dask, with real workers on loopback."""

import os
import signal
import socket
from itertools import count

import numpy as np
import pytest
from distributed import LocalCluster
from PIL import Image

from tests.tiny_encoders import for_images, noise, write_joint
from tgg.core.base.errors import TggError
from tgg.encoders import cluster, encoders
from tgg.encoders.encoders import Runtime, encode_images, encode_texts

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def encoding(tmp_path_factory):
    return for_images(write_joint(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    cache = tmp_path_factory.mktemp("workers") / "cache"
    with LocalCluster(n_workers=1, env={"TGG_CACHE": str(cache)}, **LOOPBACK) as started:
        yield started
    assert not cache.exists()


@pytest.fixture
def sent(monkeypatch, tmp_path):
    """What leaves the client, which starts with an empty cache and cannot load a model."""
    monkeypatch.setenv("TGG_CACHE", str(tmp_path / "client"))
    items, content = [], cluster._content
    monkeypatch.setattr(cluster, "_content", lambda item: items.append(item) or content(item))
    monkeypatch.setattr(encoders, "load_model", None)
    return items


@pytest.fixture(scope="module")
def expected(encoding):
    here = Runtime("cpu")
    return encode_images(noise(50), encoding, here)[1], encode_texts(
        ["red", "blue"], encoding, here
    )


def test_workers_give_the_same_vectors_and_only_those_missing(
    encoding, expected, workers, sent, tmp_path, caplog
):
    there = Runtime("cpu", workers.scheduler_address)
    encode_images(noise(16), encoding, there)
    (tmp_path / "broken.jpg").write_text("not an image")
    read, features, _ = encode_images([*noise(50), tmp_path / "broken.jpg"], encoding, there)
    assert (len(sent), read.tolist()) == (51, list(range(50)))
    assert "broken.jpg cannot be read" in caplog.text
    np.testing.assert_allclose(features, expected[0], atol=1e-6)
    np.testing.assert_allclose(
        encode_texts(["red", "blue"], encoding, there), expected[1], atol=1e-6
    )


def test_workers_use_the_models_scale(encoding, workers, sent):
    scaled = encoding.with_scales((("integers", 0.0, 4096.0),))
    greys = np.arange(64, dtype=np.uint8).reshape(8, 8)
    images = [Image.fromarray(greys.astype(np.uint16) << 4), Image.fromarray(greys)]
    features = encode_images(images, scaled, Runtime("cpu", workers.scheduler_address))[1]
    assert len(sent) == 2
    np.testing.assert_allclose(features[0], features[1], atol=1e-6)


def test_a_killed_worker_loses_nothing(encoding, expected, workers, sent, monkeypatch):
    process = workers.workers[0].process.process
    calls, content = count(), cluster._content

    def kill_midway(item):
        if next(calls) == 30:
            os.kill(process.pid, signal.SIGKILL)
        return content(item)

    monkeypatch.setattr(cluster, "_content", kill_midway)
    features = encode_images(noise(50), encoding, Runtime("cpu", workers.scheduler_address))[1]
    assert not process.is_alive()
    np.testing.assert_allclose(features, expected[0], atol=1e-6)


def test_a_scheduler_that_is_silent_or_has_no_workers_is_named(encoding, sent, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "nonsense://"):
            with pytest.raises(TggError, match=f"{address} cannot be reached"):
                encode_images(noise(1), encoding, Runtime("cpu", address))
    monkeypatch.undo()
    monkeypatch.setattr(cluster, "SECONDS_TO_WAIT_FOR_WORKERS", 0.5)
    with LocalCluster(n_workers=0, **LOOPBACK) as idle, pytest.raises(TggError, match="no workers"):
        encode_images(noise(1, seed=99), encoding, Runtime("cpu", idle.scheduler_address))
