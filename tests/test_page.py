"""The labelling page, served by the real command and driven in a real browser."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pandas as pd
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

import tgg
from tests import tiny_encoders
from tests.commands import command
from tests.made_up import QUICK, several_frames, write_several

CHROMIUM = (
    os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)
expect.set_options(timeout=60_000)


@contextmanager
def served(*arguments, port=0, browser=False):
    line = [sys.executable, "-m", "tgg", "label", *arguments, "--port", str(port)]
    line += [] if browser else ["--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no Chromium on PATH, and CHROMIUM names none")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser):
    """Opens a page. None may fail, or ask anything of another host."""
    faults = []

    def opened(url):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page.goto(url)
        page.wait_for_selector(".group.current")
        return page

    with browser.new_context() as context:
        yield opened
    assert faults == []


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_encoders.write_joint(tmp_path / "joint")
    for colour in ("red", "blue", "green"):
        tiny_encoders.write_pictures(Path("pile", colour), colour, 6)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def name(page, typed):
    press(page, "m")
    page.keyboard.type(typed)
    press(page, "Enter")


def on_disk(page, done):
    expect(page.locator(".row.done")).to_have_count(done)
    expect(page.locator(".row.saving")).to_have_count(0)
    table = pd.read_csv("model-labels.csv", keep_default_na=False)
    return dict(zip(table["id"], table["label"], strict=True))


def current_ids(page):
    return [row.get_attribute("title") for row in page.locator(".current .row").all()]


def test_a_round_from_the_keyboard(answers, tab):
    with served("model", "pile.csv") as server:
        page = tab(server.url)
        ids, suggested = current_ids(page), page.locator(".current h3").inner_text()
        press(page, "1")
        name(page, "ind 11")
        press(page, "2", "n", "3", "s", "Enter")
        rest = dict.fromkeys(ids[3:], suggested)
        expected = {ids[0]: "kind 11", ids[1]: "none", ids[2]: ""}
        assert rest and on_disk(page, len(ids)) == expected | rest
        press(page, "u")
        assert on_disk(page, 3) == expected and current_ids(page) == ids
        name(page, "<img src=x> & co")
        assert on_disk(page, len(ids)) == expected | dict.fromkeys(rest, "<img src=x> & co")
        expect(page.locator("#counts")).to_contain_text("<img src=x> & co")
        assert page.locator("img").count() == 0
        while page.locator(".group.current:not(.strange):not(.finished)").count():
            last = current_ids(page)
            press(page, "Enter")
            page.wait_for_selector(".row.saving", state="detached")
        press(page, "r") if "Round 1 " in page.locator("#round").inner_text() else None
        expect(page.locator("#round")).to_contain_text("Round 2 · 0 of")
        expect(page.locator("#accuracy")).to_contain_text("likely")
        press(page, "u")  # Back into the round before.
        expect(page.locator(".current .row").first).to_have_attribute("title", last[0])
        server.send_signal(signal.SIGINT)
        assert "has learned them" in server.communicate()[0] and server.returncode == 0
    kept = tgg.load("model")._classifier.evidence.kept.ids
    assert (
        "<img src=x> & co" in tgg.load("model").classes_ and last[0] not in kept and ids[0] in kept
    )


def test_two_tabs_an_addition_and_a_kill_lose_nothing(answers, tab):
    with served("model", "pile.csv") as server:
        one, other = tab(server.url), tab(server.url)
        other.route("**/state", lambda route: route.abort())  # It stays behind.
        ids = current_ids(one)
        press(one, "1", "n")
        on_disk(one, 1)
        suggested = other.locator(".current h3").inner_text()
        press(other, "Enter")
        expect(other.locator("#message")).to_contain_text("another tab")
        labels = on_disk(other, len(ids))
        assert labels == {ids[0]: "none"} | dict.fromkeys(ids[1:], suggested)
        command("add model --examples test.csv -o model")
        server.kill()
        server.wait()
        press(one, "ArrowRight", "s")
        expect(one.locator("#message")).to_contain_text("does not answer")
        assert one.locator(".answer.aside:visible").count() == 1
    with served("model", "pile.csv") as server:
        page = tab(server.url)
        expect(page.locator("#totals")).to_contain_text(f"{len(ids)} of 480 rows · 1 of no class")
        assert not page.locator(f".row[title={ids[0]}]").count()
    assert tgg.load("model")._classifier.counts.sum() == 240 + len(ids) - 1


def test_photos_with_no_model_are_named_group_by_group(photos, tab):
    flags = [f"-S{key}={value}" for key, value in QUICK.items()]
    with served("model", "pile", "--encoder", "joint", *flags) as server:
        page = tab(server.url)
        press(page, "z")
        page.wait_for_selector("#closer img")
        assert page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
        press(page, "Escape")
        for _ in range(page.locator(".group").count()):
            colour = current_ids(page)[0].split("/")[0]
            press(page, "Enter")
            page.keyboard.type(colour)
            press(page, "Enter")
        expect(page.locator("#round")).to_contain_text("Round 2")
    assert set(tgg.load("model").classes_) == {"red", "blue", "green"}


def test_it_answers_its_own_pages_alone_and_serves_only_the_piles_photos(photos):
    tgg.fit(None, "model", classes=["red", "blue"], encoder="joint", params=QUICK)
    with served("model", "pile") as server:
        url, port = server.url, urlsplit(server.url).port
        key = requests.get(url + "state").json()["groups"][0]["rows"][0]["key"]
        assert requests.get(f"{url}photo/{key}").content[:2] == b"\xff\xd8"
        for path in ("photo/1", "photo/..%2Fmodel%2Fmodel.json", "static/..%2Fguard.py", "docs"):
            assert requests.get(url + path).status_code in (400, 404)
        body = {"answers": {key: "red"}, "expected": {}}
        for root in (urljoin(url, "/"), url[:-2] + "/", url[:-1] + "0/", urljoin(url, "/é/")):
            for path in ("", "state", f"photo/{key}", "static/label.js"):
                refused = requests.get(root + path)
                assert refused.status_code == 403 and urlsplit(url).path not in refused.text
            assert requests.post(root + "answers", json=body).status_code == 403
            assert requests.post(root + "next", json={"round": 1}).status_code == 403
        page = requests.get(url[:-1], headers={"Sec-Fetch-Site": "cross-site"})
        assert page.url == url and page.ok and not page.cookies
        assert page.headers["Referrer-Policy"] == "same-origin"
        assert requests.get(url, headers={"Host": f"example.com:{port}"}).status_code == 403
        for headers in (
            {"Origin": "http://example.com"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
            {"Host": f"example.com:{port}", "Origin": f"http://example.com:{port}"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert requests.post(url + "answers", json=body, headers=headers).status_code == 403
            assert requests.get(f"{url}photo/{key}", headers=headers).status_code == 403
        assert not Path("model-labels.csv").exists()
        assert requests.post(
            url + "answers", json=body, headers={"Origin": f"http://127.0.0.1:{port}"}
        ).ok
        assert url.startswith("http://127.0.0.1:") and Path("model-labels.csv").exists()


def test_the_browser_is_led_to_the_token_by_a_private_file(answers, browser, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("BROWSER", "echo")  # Its command line follows the two lines of tgg label.
    with browser.new_context() as context:
        page = context.new_page()
        with served("model", "pile.csv", browser=True) as server:
            _, opened = server.stdout.readline(), server.stdout.readline().strip()
            (file,) = home.glob("[!.]*.html")
            assert opened == file.as_uri() and file.stat().st_mode & 0o077 == 0
            assert urlsplit(server.url).path.strip("/") not in opened
            page.goto(opened, wait_until="commit")
            page.wait_for_selector(".group.current")
            assert page.url == server.url and not file.exists()
            page.reload()
            page.wait_for_selector(".group.current")
            press(page, "1", "n")
            on_disk(page, 1)
        expect(page.locator("#message")).to_contain_text("does not answer")
        with served("model", "pile.csv", port=urlsplit(server.url).port) as again:
            assert again.url != server.url
            expect(page.locator("#message")).to_contain_text("Open the new address")
            page.reload()
            expect(page.locator("body")).to_contain_text("address that tgg label printed")


def test_a_busy_port_and_a_missing_extra_are_named(answers, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(SystemExit, match="--port"):
        command(f"label model pile.csv --port {busy.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(SystemExit, match=r'needs uvicorn.*pip install ".\[web\]"'):
        command("label model pile.csv")


def test_several_labels_are_ticked_and_saved(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    classes, rows = several_frames()
    tgg.fit(write_several(Path("source"), classes, rows[:40]), "model")
    rows[40:].drop(columns="labels").to_csv("pile.csv", index=False)
    with served("model", "pile.csv") as process:
        page = tab(process.url)
        press(page, "1", "m", *"fresh", "Enter", *"also", "Enter", *"also", "Enter", "Enter")
        expect(page.locator(".row.done")).to_have_count(1)
        press(page, "ArrowRight", "1", "s")
        expect(page.locator(".row.done")).to_have_count(2)
    saved = pd.read_csv("model-labels.csv")
    suggested = [label for label in saved["suggested"][0].split(";") if label != "none"]
    assert list(saved["labels"]) == [";".join([*suggested, "fresh"]), "?"]
