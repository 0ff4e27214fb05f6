"""The labelling page, served by the real command and driven in a real browser."""

import re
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
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

import tgg
from tests import programs
from tests.commands import command
from tests.made_up import QUICK, several_frames, write_several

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
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=programs.chromium())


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


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def confirm(page):
    """As a person would, who has read the group."""
    page.wait_for_timeout(750)
    press(page, "Enter")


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
        press(page, "2", "n", "3", "s")
        confirm(page)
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
            confirm(page)
            page.wait_for_selector(".row.saving", state="detached")
            if "Round 1 " not in page.locator("#round").inner_text():
                break
        page.click("#next") if "Round 1 " in page.locator("#round").inner_text() else None
        expect(page.locator("#round")).to_contain_text("Round 2 · 0 of")
        expect(page.locator("#accuracy")).to_contain_text("likely")
        press(page, "Control+z")  # Back into the round before.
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
        expect(one.locator("#status")).to_have_text("Not saved")
    with served("model", "pile.csv") as server:
        page = tab(server.url)
        expect(page.locator("#totals")).to_contain_text(f"{len(ids)} of 480 rows")
        expect(page.locator("#counts button").first).to_have_text("Of no class1")
        press(page, "u")
        expect(page.locator("#message")).to_contain_text("nothing to undo")
        assert not page.locator(f".row[title={ids[0]}]").count()
    assert tgg.load("model")._classifier.counts.sum() == 240 + len(ids) - 1


def test_photos_with_no_model_are_named_group_by_group(photos, tab):
    flags = [f"-S{key}={value}" for key, value in QUICK.items()]
    with served("model", "pile", "--encoder", "joint", *flags) as server:
        page = tab(server.url)
        press(page, "z", "Enter")
        page.wait_for_selector("#closer img")
        assert page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
        press(page, "Escape")
        for _ in range(page.locator(".group").count()):
            colour = current_ids(page)[0].split("/")[0]
            page.keyboard.type(colour)  # Its letters are no shortcuts.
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
        assert ";" not in page.locator("main").inner_text()
    saved = pd.read_csv("model-labels.csv")
    suggested = [label for label in saved["suggested"][0].split(";") if label != "none"]
    assert list(saved["labels"]) == [";".join([*suggested, "fresh"]), "?"]


def test_no_slip_files_a_wrong_label(answers, tab):
    command("rename model 'kind 1' 'top up failed' -o model")
    with served("model", "pile.csv") as server:
        page = tab(server.url)
        ids = current_ids(page)
        press(page, "m", "Enter", *"top up", "Enter", "Enter")
        assert on_disk(page, len(ids)) == dict.fromkeys(ids, "top up")
        press(page, "ArrowLeft", "n", "s")  # The group is finished.
        page.locator(".row").last.dblclick()
        expect(page.locator("#closer")).to_contain_text(
            page.locator(".row").last.get_attribute("title")
        )
        assert not page.locator(".row.picked").count()
        press(page, "Escape")
        assert on_disk(page, len(ids)) == dict.fromkeys(ids, "top up")
        press(page, "Control+z")
        assert on_disk(page, 0) == {} and current_ids(page) == ids
        press(page, "s")
        assert on_disk(page, len(ids)) == dict.fromkeys(ids, "")
        press(page, "u", "u", "y")
        page.wait_for_timeout(300)
        assert on_disk(page, len(ids)) == dict.fromkeys(ids, "")


def test_a_new_class_is_suggested_next_and_other_rows_come(answers, tab):
    tgg.load("model").remove_classes(["kind 3", "kind 7"]).save("model", force=True)
    with served("model", "pile.csv") as server:
        page = tab(server.url)
        page.locator(".strange h3").first.click()
        page.keyboard.type("sunrise\n")  # Every letter but two is a shortcut elsewhere.
        assert set(
            on_disk(page, page.locator(".strange").first.locator(".row").count()).values()
        ) == {"sunrise"}
        seen = set()
        for number in (2, 3, 4):
            shown = {row.get_attribute("title") for row in page.locator(".row").all()}
            assert not shown & seen
            seen |= shown
            page.click("#next")
            expect(page.locator("#round")).to_contain_text(f"Round {number}")
            assert "sunrise" in tgg.load("model").classes_


def passes_wcag(page):
    tags = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page, options=tags)
        assert not found.violations_count, found.generate_report()
    return True


def test_a_class_is_opened_split_renamed_merged_and_searched_for(answers, tab):
    labelling = tgg.Labelling("model", "pile.csv")
    rows = [row for group in labelling.next_round(100) for row in group.rows]
    stray = next(row for row in rows if answers[row.id] != "kind 1")
    labelling.answer({row.key: answers[row.id] for row in rows} | {stray.key: "kind 1"})
    count = labelling.progress(wait=False).counts["kind 1"]

    def filed():
        return pd.read_csv("model-labels.csv").set_index("id")["label"]

    with served("model", "pile.csv") as server:
        page = tab(server.url)
        keep = page.locator(".suspect", has_text=f"Row {stray.id}").locator("button").first
        keep.click()
        expect(keep).to_have_count(0)
        press(page, "Control+z")
        expect(keep).to_have_count(1)
        expect(page.locator("#accuracy svg")).to_be_visible()
        page.locator(".group:not(.finished):not(.strange) h3").first.click()
        confirm(page)
        assert passes_wcag(page)
        press(page, "Control+z")
        page.get_by_role("button", name=re.compile(r"^kind 1 \d+$")).click()
        expect(page.locator(".listed .row")).to_have_count(count)
        assert current_ids(page)[0] == stray.id
        press(page, "n", "1", "m", *"split")
        assert passes_wcag(page)
        press(page, "Enter")
        expect(page.locator(".row.done")).to_have_count(1)
        assert filed()[stray.id] == "split" and (filed() == "kind 1").sum() == count - 1
        before = filed()
        for typed in ("first", "kind 2"):
            page.click("#rename")
            page.keyboard.type(f"{typed}\n")
            expect(page.locator("#title")).to_have_text(typed)
        assert filed().equals(before.replace("kind 1", "kind 2")) and passes_wcag(page)
        assert not {"kind 1", "first"} & set(tgg.load("model").classes_)
        for said in ("Merging", "Renaming"):
            press(page, "Control+z")
            expect(page.locator("#message")).to_contain_text(said)
        assert filed().equals(before) and "kind 1" in tgg.load("model").classes_
        page.fill("#query", "row47")
        page.press("#query", "Enter")
        expect(page.locator("#title")).to_contain_text("row47")
        hits = current_ids(page)
        name(page, "found")
        expect(page.locator(".row.done")).to_have_count(len(hits))
        assert hits and set(filed()[hits]) == {"found"}


def test_the_page_and_the_service_run_inside_a_notebooks_event_loop(answers):
    code = "import asyncio, tgg\nasync def cell(): tgg.{}\n"
    code += "asyncio.new_event_loop().run_until_complete(cell())"
    for call, route in (
        ("label('model', 'pile.csv', port=0, browser=False)", "state"),
        ("serve('model', port=0)", "health"),
    ):
        line = [sys.executable, "-c", code.format(call)]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = process.stdout.readline().split()[-1]
                assert "kind 1" in requests.get(url + route, timeout=60).json()["classes"]
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0
            finally:
                process.kill()


def test_a_random_sample_is_labelled_with_no_hint_and_kept_from_the_model(answers, tab):
    command("next model pile.csv --random -n 20 -o sample.csv")
    before, ids = Path("model/model.json").read_bytes(), pd.read_csv("sample.csv")["id"].tolist()

    def saved(done):
        expect(page.locator(".row.done")).to_have_count(done)
        expect(page.locator(".row.saving")).to_have_count(0)
        return pd.read_csv("sample.csv", keep_default_na=False)["label"].tolist()[:3]

    with served("model", "sample.csv") as process:
        page = tab(process.url)
        assert set(page.locator("h3").all_inner_texts()) == {"Which class?"}
        assert passes_wcag(page)
        for key in ids[:2]:
            page.keyboard.type(answers[key])
            press(page, "Enter")
        assert saved(2) == [*answers[ids[:2]], ""]
        press(page, "Control+z")
        assert saved(1) == [answers[ids[0]], "", ""]
        process.send_signal(signal.SIGINT)
        assert "has not learned them" in process.communicate()[0]
    checking = tgg.Checking("model", "sample.csv")
    checking.answer({row.key: answers[row.id] for g in checking.next_round() for row in g.rows})
    assert pd.read_csv("sample.csv")["label"].tolist() == answers[ids].tolist()
    assert Path("model/model.json").read_bytes() == before and not Path("model-labels.csv").exists()
    assert tgg.load("model").count("pile.csv", "sample.csv").checked == 20
