"""`tgg serve`, through the real command on loopback."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import requests

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.made_up import several_frames, toy, toy_model, write_several
from tgg.core.data.rows import numbered_features
from tgg.web import service_routes


@contextmanager
def served(model, cache, *flags):
    line = [sys.executable, "-m", "tgg", "serve", str(model), "--port", "0", *flags]
    environment = os.environ | {"TGG_CACHE": str(cache)}
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


def answers(url, **given):
    response = requests.post(f"{url}predict", timeout=60, **given)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def refusal(url, **given):
    response = requests.post(f"{url}predict", timeout=60, **given)
    return f"{response.status_code} {response.json()['error']}"


def test_rows_a_changing_model_and_bad_requests(tmp_path):
    (model := toy_model()).save(folder := tmp_path / "model")
    rows = toy().test.features[:5]
    with served(folder, tmp_path / "cache") as url:
        assert url.startswith("http://127.0.0.1:")
        found = answers(url, json={"rows": rows.tolist()}, params={"top": 2, "review_below": 0.9})
        expected = model.predict_frame(rows, top=2, review_below=0.9).to_dict("records")
        assert found == [pytest.approx(row, abs=1e-4) for row in expected]
        named = dict(zip(numbered_features(24), rows[0].tolist(), strict=True))
        assert answers(url, json={"rows": [named]})[0]["prediction"] == found[0]["prediction"]
        far = answers(url, json={"rows": [named]}, params={"unknown_below": 1})
        assert far == [{"id": 1, "prediction": "unknown", "probability": None}]
        assert "/predict" in requests.get(f"{url}openapi.json").json()["paths"]
        for given, start in [
            ({"json": {"rows": [[1, 2]]}}, "400 the rows have 2 columns"),
            ({"json": {"rows": [[1, 2], [3]]}}, "422 row 2: it has 1 numbers, but row 1 has 2"),
            ({"json": {"rows": [{"f0": 1}]}}, "400"),
            ({"json": {"texts": ["a"]}}, '400 this model takes features. Send them as "rows"'),
            ({"json": {"text": "a"}}, "422 'text': give only"),
            ({"json": {"rows": [{}]}}, "422 row 1: it is empty"),
            ({"json": {"rows": [[]]}}, "422 row 1: it is empty"),
            ({"json": {"rows": [named, {}, named]}}, "422 row 2: it is empty"),
            ({"json": {"rows": [{"id": 1}]}}, "400"),
            ({"json": {"rows": [["0,5"] * 3_000] * 1_000}}, "422 row 1, column 1: '0,5' is not"),
            # The model sees the first row before the broken end is reached.
            ({"data": '{"rows": [' + f"{[0, 5] * 999}," * 999}, "400 the rows have 1998 columns"),
            ({"json": {}}, "400 give a list"),
            ({"data": "{"}, "422 the request: expected"),
            ({"json": {"rows": [[1]] * 1_001}}, "422 rows"),
            ({"json": {"rows": [named]}, "params": {"top": 0}}, "422 query.top"),
            ({"json": {"rows": [named]}, "params": {"review_below": 3}}, "400 the probability"),
            ({"data": iter([b" " * 2**20] * 62)}, "413"),
        ]:
            assert refusal(url, **given).startswith(start)
        with socket.create_connection(("127.0.0.1", int(url.split(":")[2][:-1]))) as raw:
            head = f"Host: localhost\r\nContent-Length: {service_routes.MOST_BYTES + 1}\r\n\r\n"
            raw.sendall(f"POST /predict HTTP/1.1\r\n{head}".encode())
            assert b" 413 " in raw.recv(100)  # Before any of the body is sent.
        many = np.vstack([np.zeros((1, 24)), np.resize(rows, (999, 24))])
        large = answers(url, data=json.dumps({"rows": many.tolist()}, indent=16))
        assert [row["prediction"] for row in large] == list(model.predict(many))
        for headers in ({"Host": "other.example"}, {"Origin": "http://other.example"}):
            assert requests.get(f"{url}health", headers=headers).status_code == 403

        def first(_=None):
            return answers(url, json={"rows": [named]})[0]["prediction"]

        with ThreadPoolExecutor(4) as pool:
            during = pool.map(first, range(200))
            model.add_class("okapi", examples=rows[:1]).save(folder)
            assert set(during) <= {found[0]["prediction"], "okapi"}
        assert first() == "okapi"
        (folder / "arrays.safetensors").write_text("damaged")
        assert first() == "okapi"
        assert "cannot be loaded" in requests.get(f"{url}health").json()["problem"]
        model.remove_classes("okapi").save(folder, force=True)
        assert requests.get(f"{url}health").json()["problem"] is None
        assert first() != "okapi"


def test_photos_and_texts_name_no_file_and_leave_nothing_behind(tmp_path):
    joint, cache = str(tiny.write_joint(tmp_path / "joint")), tmp_path / "cache"
    names, folder = tiny.COLOURS[:3], tmp_path / "model"
    model = tgg.fit(
        None, folder, classes=names, params={"fetch.image_encoder": joint, "fetch.prompt": "NAME"}
    )
    tiny.write_pictures(tmp_path / "red", "red", 2)
    photos = sorted((tmp_path / "red").iterdir())
    with served(folder, cache) as url:
        found = answers(url, files=[("photos", photo.read_bytes()) for photo in photos])
        assert [row["prediction"] for row in found] == model.predict(photos).tolist()
        assert "takes photos" in refusal(url, json={"texts": [str(photos[0])]})
        assert "takes photos" in refusal(url, json={"rows": [{"path": 1}]})
        assert "only uploaded" in refusal(url, files={"photos": (None, str(photos[0]))})
        assert "row 1: it cannot be read" in refusal(url, files={"photos": b"no photo"})
        empty = [("photos", photos[0].read_bytes()), ("photos", b"")]
        assert "row 2: it cannot be read" in refusal(url, files=empty)
        assert refusal(url, files=[("photos", b"x")] * 65).startswith("400 Too many files")

        model = tgg.fit(classes=names, text=True, params=tiny.write_encoders(tmp_path))
        model.save(folder)
        (table := tmp_path / "rows.csv").write_text("text\nred\nblue\n")
        texts = [[str(table)], *([f"{a} otter", f"zebra {a}"] for a in tiny.COLOURS)]
        texts[1:1] = [[""], ["red", " ", "", "blue"], ["nan", "text", "\x00", "Total"]]
        with ThreadPoolExecutor(12) as pool:
            bad = pool.submit(refusal, url, json={"texts": ["red " * 300_000]})
            found = list(pool.map(lambda given: answers(url, json={"texts": given}), texts))
        assert "the limit is 1,000,000" in bad.result()
        for answered, given in zip(found, texts, strict=True):
            table = model.predict_frame(given).astype(object)
            expected = table.where(table.notna(), None).to_dict("records")
            assert len(answered) == len(given)
            assert answered == [pytest.approx(row, abs=1e-4) for row in expected]
    assert [path.name for path in Path(cache).rglob("*.sqlite")] == ["digests-2.sqlite"]


def test_a_busy_port_or_no_model_is_refused_at_once(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(SystemExit, match="--port"):
        command("serve model --port", busy.getsockname()[1])
    with pytest.raises(SystemExit, match="no model here"):
        command("serve --port 0", tmp_path)


def test_several_labels_are_served(tmp_path):
    classes, rows = several_frames()
    model = tgg.fit(write_several(tmp_path / "source", classes, rows[:80]), tmp_path / "model")
    asked = {"rows": rows[list(classes)[1:]][80:99].values.tolist()}
    with served(tmp_path / "model", tmp_path / "cache") as url:
        found = answers(url, json=asked, params={"top": 2})
        assert [row["prediction"] for row in found] == list(model.predict(asked["rows"]))
        assert found[0]["probability_1"] > found[0]["probability_2"]
        assert refusal(url, json=asked, params={"unknown": True}).startswith("400 --unknown")


def test_a_proxy_is_served_under_its_own_name_and_no_other(tmp_path):
    toy_model().save(tmp_path / "model")
    with served(tmp_path / "model", tmp_path / "cache", "--allow-host", "TGG.example") as url:
        for host, origin, status in [
            ("tgg.example", "https://tgg.example", 200),
            ("tgg.example:443", None, 200),
            (None, "https://tgg.example", 200),
            ("localhost:8443", "https://localhost:8443", 200),
            ("tgg.example", "https://other.example", 403),
            ("tgg.example", "null", 403),
            ("other.example", None, 403),
        ]:
            response = requests.get(f"{url}health", headers={"Host": host, "Origin": origin})
            assert response.status_code == status
        assert "--allow-host" in response.text
