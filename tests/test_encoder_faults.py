"""Encoders as they really are: other scripts, foreign code, damaged caches and full devices."""

import errno
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tgg.core.base.errors import TggError
from tgg.encoders import batches, encoders
from tgg.encoders.encoders import Runtime, encode_texts
from tgg.encoders.scripts import cannot_read

# As a new model is pinned, and as a stored one is downloaded.
ASK_THE_HUB = """
import time
time.sleep = lambda _: None
from tgg.encoders.batches import load_model
from tgg.encoders.pins import SENTENCE, Encoder, Pin, TggError, pinned
stored = Encoder("text", "some/model", Pin(revision="a" * 40, pooling=SENTENCE))
for ask in (lambda: pinned("text", "some/model"), lambda: load_model(stored, "cpu")):
    try:
        ask()
    except TggError as error:
        print(error)
"""
HERE = Runtime("cpu")
TEXTS = [f"red {'otter ' * count}" for count in range(100)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_encoders(tmp_path_factory.mktemp("encoders"))["fetch.text_encoder"]


@pytest.fixture
def cached(folder, tmp_path, monkeypatch):
    """An encoding, the texts' vectors, and the file that keeps them."""
    monkeypatch.setenv("TGG_CACHE", str(tmp_path))
    vectors = encode_texts(TEXTS, encoding := tiny.for_texts(folder), HERE)
    return encoding, vectors, max(tmp_path.glob("encoded/*"), key=os.path.getsize)


def test_texts_and_names_in_an_unknown_script_are_named_every_time(folder, caplog):
    model = tgg.fit(classes=["退款", "red"], text=True, encoder=folder)
    assert '"退款..."' in caplog.text and "multilingual one" in caplog.text
    for _ in range(2):
        caplog.clear()
        model.predict(["Моя карта не пришла", "schöne Grüße", "red 卡 otter", "😀"])
        assert len(caplog.messages) == 1 and caplog.messages[0].count('..."') == 1


@pytest.mark.parametrize(
    ("vocabulary", "unread"),
    [
        ([*"картмояыплеж", *(f"##{c}" for c in "картмояыплеж"), "行"], [True, True]),
        (["моя", "карта", *"银行退款订单包裹"], [False, False]),
    ],
)
def test_single_letters_are_no_words(vocabulary, unread):
    tokens = {token: at for at, token in enumerate([*tiny.WORDS, *vocabulary])}
    tokenizer = transformers.BertTokenizer(vocab=tokens)

    def tokenise(text):
        return tokenizer.encode(text, add_special_tokens=False)

    assert [cannot_read(text, tokenise, 1) for text in ("моя карта", "银行")] == unread


def test_code_in_a_models_folder_is_never_run(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "model")
    (copy / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Module: ...")
    modules = [{"idx": 0, "name": "0", "path": "", "type": "custom.Module"}]
    (copy / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(TggError, match="needs code of its own"):
        encode_texts(["red"], tiny.for_texts(copy), HERE)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("damage", ["a bit", "cut", "swapped", "header", "pages"])
def test_a_damaged_cache_gives_the_right_vectors_and_is_mended(damage, cached, monkeypatch):
    encoding, vectors, file = cached
    if damage in ("header", "pages"):
        start = 0 if damage == "header" else 4_096
        file.write_bytes(file.read_bytes()[:start].ljust(file.stat().st_size, b"x"))
    else:
        with closing(sqlite3.connect(file)) as database, database:
            keys, values = zip(*database.execute("SELECT key, value FROM kept"), strict=True)
            values = {
                "a bit": [value[:-1] + bytes([value[-1] ^ 128]) for value in values],
                "cut": [value[:-4] for value in values],
                "swapped": values[1:] + values[:1],
            }[damage]
            database.executemany(
                "UPDATE kept SET value=? WHERE key=?", zip(values, keys, strict=True)
            )
    for _ in range(2):
        assert encode_texts(TEXTS, encoding, HERE) == pytest.approx(vectors, abs=1e-5)
    monkeypatch.setattr(encoders, "load_model", None)
    assert encode_texts(TEXTS, encoding, HERE) == pytest.approx(vectors, abs=1e-5)


def test_a_cache_on_a_full_disk_is_still_read(cached, monkeypatch, caplog):
    (encoding, vectors, _), connect = cached, sqlite3.connect

    def connect_with_no_room(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")
        return database

    monkeypatch.setattr(sqlite3, "connect", connect_with_no_room)
    assert len(encode_texts([f"blue {text}" for text in TEXTS], encoding, HERE)) == len(TEXTS)
    assert caplog.text.count("disk is full") == 1
    monkeypatch.setattr(encoders, "load_model", None)
    assert np.array_equal(encode_texts(TEXTS, encoding, HERE), vectors)


def test_the_cache_can_be_switched_off(cached, monkeypatch):
    (encoding, vectors, file), load = cached, Mock(wraps=encoders.load_model)
    before = file.read_bytes()
    monkeypatch.setenv("TGG_NO_CACHE", "1")
    monkeypatch.setattr(encoders, "load_model", load)
    assert np.allclose(encode_texts(TEXTS, encoding, HERE), vectors, atol=1e-5) and load.called
    encode_texts(["new"], encoding, HERE)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "Full"), "the disk is full"),
        (RuntimeError(f"IO Error: {os.strerror(errno.ENOSPC)} (os error 28)"), "the disk is full"),
        (torch.OutOfMemoryError("CUDA out of memory."), "the GPU has too little free memory"),
    ],
)
def test_a_full_device_is_not_blamed_on_the_model(error, message, cached, monkeypatch):
    monkeypatch.setattr(batches, "model_files", Mock(side_effect=error))
    with pytest.raises(TggError, match=message):
        encode_texts(["never cached"], cached[0], HERE)


def test_a_download_that_fills_the_disk_says_so(folder, monkeypatch):
    pin = tiny.for_texts(folder).text_pin.model_copy(update={"revision": "a" * 40})
    hub = sys.modules["huggingface_hub"]
    monkeypatch.setattr(hub, "snapshot_download", Mock(side_effect=OSError(errno.ENOSPC, "Full")))
    with pytest.raises(TggError, match="the disk is full"):
        batches.load_model(batches.Encoder("text", "maker/large", pin), "cpu")


def test_a_wrong_device_and_a_full_gpu_get_one_line(with_model, monkeypatch):
    with pytest.raises(TggError, match=r'device is "gpu"\. Set it to auto, cpu, cuda'):
        tgg.load("model", device="gpu")
    monkeypatch.setattr(
        "tgg.Model.predict_file", Mock(side_effect=torch.OutOfMemoryError("out of memory"))
    )
    with pytest.raises(SystemExit, match="the GPU's memory ran out"):
        command("predict model rows.csv")


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [
        (401, "GatedRepo", "it is gated.*Accept its terms"),
        (401, "", "no such model, or refuses access.*HF_TOKEN"),
        (None, "", "the hub .* Check the name and the connection"),
    ],
)
def test_a_gated_or_unreachable_model_is_called_so(status, code, said, tmp_path, monkeypatch):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if status:
                self.send_response(status)
                self.send_header("X-Error-Code", code)
                self.send_header("Content-Length", "0")
                self.end_headers()

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        where = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", ASK_THE_HUB],
            env=os.environ | where | {"HF_HUB_OFFLINE": "0"},
            capture_output=True,
            text=True,
        )
        hub.shutdown()
    assert [bool(re.search(said, line)) for line in done.stdout.splitlines()] == [True, True], done


@pytest.mark.parametrize("fault", [None, "wrong", "missing"])
def test_another_device_is_taken_only_if_it_agrees_with_the_cpu(folder, fault):
    encoder = encoders.encoder_of("text", tiny.for_texts(folder), HERE)
    on_cpu = batches.load_model(encoder, "cpu")
    other = Mock(wraps=on_cpu, device=on_cpu.device)
    if fault == "wrong":
        other.encode = lambda *given: on_cpu.encode(*given)[:, ::-1]
    elif fault:
        other.encode.side_effect = NotImplementedError
    assert batches._if_it_agrees(encoder, on_cpu, lambda: other) is (on_cpu if fault else other)
