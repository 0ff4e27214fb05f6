"""Nothing of the user's is lost: not to an output, a second writer or a kill."""

import json
import multiprocessing
import os
import re
import resource
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import zipfile
from itertools import count
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tgg
from tests.commands import as_flags, command
from tests.made_up import QUICKEST, toy, toy_frames, toy_model, write_custom
from tests.projects import ROOT
from tgg.core.writing.drafts import files_in
from tgg.core.writing.files import atomic
from tgg.core.writing.outputs import Output

pytestmark = pytest.mark.usefixtures("with_model")
forks = pytest.mark.skipif(os.name == "nt", reason="needs fork and SIGKILL")
MANIFEST = Path("model/model.json")


def started(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join(120)
    return process.exitcode


def hidden_files():
    return sorted(map(str, Path().rglob("*.tgg-*")))


def test_a_saved_model_predicts_the_same():
    rows = toy().test.features
    np.testing.assert_array_equal(
        tgg.load("model").predict_proba(rows), toy_model().predict_proba(rows)
    )


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("model.json", lambda b: re.sub(rb'"format": \d', b'"format": 9', b), "format version 9"),
        ("model.json", lambda b: b[:50], "damaged"),
        ("model.json", lambda b: b"[]", "damaged"),
        ("model.json", lambda b: b.replace(b'"kind 3",', b""), "damaged"),
        ("arrays.safetensors", lambda b: b[:-9], "damaged"),
        ("arrays.safetensors", lambda b: b[:-1] + bytes([b[-1] ^ 1]), "damaged"),
    ],
)
def test_a_spoiled_model_gets_a_message(file, spoil, message):
    path = Path("model", file)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(SystemExit, match=f"error: model.*{message}"):
        command("predict model rows.csv")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_predictions_replace_only_predictions_or_an_empty_file(name):
    is_csv, path = name.endswith("csv"), Path(name)
    read = pd.read_csv if is_csv else pd.read_parquet
    path.touch()
    command(f"predict model rows.csv --top-k 3 --review-below 0.5 -o {name}")
    command(f"predict model rows.csv -o {name}")
    for frame in (pd.read_csv("rows.csv"), read(name).assign(label="checked by the user"), None):
        if frame is None:
            path.write_bytes(b"\xff\xfe\x00notes")
        else:
            (frame.to_csv if is_csv else frame.to_parquet)(name, index=False)
        content = path.read_bytes()
        with pytest.raises(SystemExit, match=f"error: {name}: it exists.*--force"):
            command(f"predict model rows.csv -o {name}")
        assert path.read_bytes() == content
    command(f"predict model rows.csv -o {name} --force")
    assert list(read(name)) == ["id", "prediction", "probability"]


@pytest.mark.parametrize("line", ["add model new --attribute a=1", 'remove model "kind 1"'])
@pytest.mark.parametrize("theirs", ["other/model.json", "other/arrays.safetensors", "other"])
def test_a_model_replaces_no_file_of_another_tool(line, theirs):
    Path(theirs).parent.mkdir(exist_ok=True)
    Path(theirs).write_text('{"format": "layers-model"}')
    with pytest.raises(SystemExit, match=r"error: other.*--force"):
        command(f"{line} -o other")
    assert Path(theirs).read_text() == '{"format": "layers-model"}'
    command(f"{line} -o other --force")
    assert abs(len(tgg.load("other").classes_) - 32) == 1


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "next.csv"])
def test_an_answer_that_was_corrected_is_never_replaced(name):
    line = f"{'next' if name == 'next.csv' else 'predict'} model rows.csv -o {name}"
    command(line)
    command(line)
    if name.endswith("xlsx"):
        (book := openpyxl.load_workbook(name)).create_sheet("notes")
        book.save(name)
    else:
        Path(name).write_bytes(Path(name).read_bytes().replace(b"kind 1", b"kind 2", 1))
    corrected = Path(name).read_bytes()
    with pytest.raises(SystemExit, match=f"{name}: .*changed since.*--force"):
        command(line)
    assert Path(name).read_bytes() == corrected
    command(f"{line} --force")
    command(line)


def test_an_edit_made_while_the_command_runs_is_kept():
    command("predict model rows.csv -o out.csv")
    with (
        pytest.raises(tgg.TggError, match="changed since"),
        Output(Path("out.csv")).writing() as new,
    ):
        new.write_text("answers")
        Path("out.csv").write_text("corrected meanwhile")
    assert Path("out.csv").read_text() == "corrected meanwhile"


def test_what_a_model_was_taught_is_not_wiped_by_another_model():
    write_custom(Path("toy"), *toy_frames())
    fit = f"fit toy {shlex.join(as_flags(QUICKEST))} -o"
    for _ in range(2):  # Neither a fit nor the same addition loses anything.
        command(f"{fit} fitted")
        command("add fitted new --attribute a=1 -o grown")
    command("add fitted new --attribute a=0.5 -o grown")
    shutil.copytree("fitted", "base")
    command("add grown more --attribute b=1 -o grown")
    with pytest.raises(SystemExit, match="taught would be lost"):
        command("add base new --attribute a=1 -o grown")
    command("add fitted new --attribute a=1 -o fitted")
    for folder in ("fitted", "grown"):
        for line in (fit, "add model other --attribute a=1 -o", 'remove model "kind 1" -o'):
            with pytest.raises(SystemExit, match=f"{folder}: .*taught would be lost.*--force"):
                command(f"{line} {folder}")
        with pytest.raises(tgg.TggError, match="would be lost"):
            toy_model().save(folder)
        assert "new" in tgg.load(folder).classes_
    command(f"{fit} fitted --force")
    assert "new" not in tgg.load("fitted").classes_


def test_a_model_that_a_killed_release_left_opens_and_is_replaced():
    Path("model/arrays.safetensors").rename("model/.next.safetensors")
    Path("model/arrays.safetensors").write_bytes(b"the old arrays")
    command("add model new --attribute a=1 -o model")
    assert files_in(Path("model")) == ["arrays.safetensors", "model.json"]


@forks
@pytest.mark.parametrize("name", ["out.xlsx", "out.csv", "out.parquet"])
@pytest.mark.parametrize("room", [0, 3_000, 40_000])
def test_a_full_disk_gets_one_message_and_leaves_no_rows(name, room, tmp_path):
    pd.concat([pd.read_csv("rows.csv").assign(id=None)] * 8).to_csv("many.csv", index=False)
    (temporary := tmp_path / "temporary").mkdir()
    before = set(Path().rglob("*"))
    done = subprocess.run(
        [sys.executable, "-m", "tgg", "predict", "model", "many.csv", "--keep", "-o", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert re.fullmatch(rf"error: {name}: [^\n]*Free some space[^\n]*\n", done.stderr), done.stderr
    assert set(Path().rglob("*")) == before


@forks
def test_a_killed_workbook_leaves_no_rows_once_the_command_has_run_again(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    line = "predict model rows.csv --keep -o out.xlsx"

    def die_before_zipping():
        zipfile.ZipFile.__init__ = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
        command(line)

    assert exit_code(started(die_before_zipping)) == -signal.SIGKILL
    assert hidden_files()
    command(line)
    assert (hidden_files(), files_in(temporary)) == ([], [])


def test_the_output_is_checked_before_the_work():
    for line in ("fit absent", "add model --examples absent", "score model absent"):
        with pytest.raises(SystemExit, match=r"error: rows\.csv"):
            command(f"{line} -o rows.csv")


def test_saving_over_a_model_that_changed_meanwhile_is_refused():
    first, second = tgg.load("model"), tgg.load("model")
    first.add_class("one", {"a": 1}).save("model")
    first.add_class("two", {"a": 0}).save("./model")
    with pytest.raises(tgg.TggError, match="has changed since"):
        second.add_class("three", {"b": 1}).save("model")
    assert list(tgg.load("model").classes_[32:]) == ["one", "two"]
    second.save("model", force=True)
    assert list(tgg.load("model").classes_[32:]) == ["three"]


def test_an_edit_that_fails_saves_nothing():
    before = MANIFEST.read_bytes()
    with pytest.raises(tgg.TggError, match="no attribute"), tgg.edit("model") as model:
        model.add_class("one", {"a": 1}).add_class("two", {"z": 1})
    assert (MANIFEST.read_bytes(), hidden_files()) == (before, [])


@forks
def test_commands_at_once_lose_no_class():
    ready = multiprocessing.get_context("fork").Barrier(4)

    def add(name):
        ready.wait(60)
        for number in range(2):
            command(f"add model {name}{number} --attribute a={number} -o model")

    assert list(map(exit_code, [started(add, name) for name in "abcd"])) == [0] * 4
    assert sorted(tgg.load("model").classes_[32:]) == [a + b for a in "abcd" for b in "01"]
    assert hidden_files() == []


def killed_at(step, line):
    """Die just before, or just after, one of the command's renames."""
    steps, replace = count(), os.replace

    def fatal(*paths, **options):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        replace(*paths, **options)
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    os.replace = fatal
    command(line)


@forks
def test_a_kill_at_any_rename_leaves_the_old_model_or_the_new():
    known, grew = list(toy().dataset.names), []
    # Downwards, so that a writer also meets what a kill in mid-replacement left.
    for step in reversed(range(10)):
        line = f"add model new{step} --attribute a={step} -o model"
        assert exit_code(started(killed_at, step, line)) == -signal.SIGKILL
        found = list(tgg.load("model").classes_)
        assert found in (known, [*known, f"new{step}"])
        grew.append(found != known)
        known = found
    assert set(grew) == {True, False}
    assert hidden_files()
    command("add model last --attribute b=1 -o model")
    assert (list(tgg.load("model").classes_), hidden_files()) == ([*known, "last"], [])


@forks
@pytest.mark.parametrize(
    "line", ["predict model rows.csv -o out.csv", 'remove model "kind 1" -o out']
)
def test_the_next_command_clears_a_killed_ones_draft(line):
    assert exit_code(started(killed_at, 0, line)) == -signal.SIGKILL
    assert [name for name in hidden_files() if name.endswith("draft")]
    assert not list(Path().glob("out*"))
    with atomic(Path("running.csv")) as draft:
        draft.write_text("still being written")
        command("predict model rows.csv -o another.csv")
    assert (Path("running.csv").read_text(), hidden_files()) == ("still being written", [])


@forks
def test_replacing_keeps_the_mode():
    command("predict model rows.csv -o out.csv")
    modes = dict.fromkeys([Path("out.csv"), *Path("model").iterdir()], 0o600) | {
        Path("model"): 0o700
    }
    for path, mode in modes.items():
        path.chmod(mode)
    command("predict model rows.csv -o out.csv")
    command("add model new --attribute a=1 -o model")
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in modes} == modes


@pytest.mark.parametrize("line", ["predict model rows.csv", "add model new --attribute a=1"])
def test_an_error_names_the_users_path(line):
    with pytest.raises(SystemExit, match=r"^error: rows\.csv/out\.csv: [^.]*\.$"):
        command(f"{line} -o rows.csv/out.csv")


def test_a_model_is_not_saved_where_dvc_would_delete_it():
    command('remove model "kind 1" -o data/model')
    assert json.loads(Path("data/model/model.json").read_text())["edited"]
    Path("dvc.yaml").write_text("stages: {export: {cmd: ls, outs: [data/model]}}")
    for line in ("add data/model new --attribute a=1 -o data/model", "label data/model rows.csv"):
        with pytest.raises(SystemExit, match=r"data/model: DVC deletes that folder.*my-model"):
            command(line)
