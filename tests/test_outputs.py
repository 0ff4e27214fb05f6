"""The one writer, stopped by a kill and by an error at every step that changes the disk."""

import errno
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pytest

from tgg.core.base.errors import TggError
from tgg.core.writing.drafts import current, files_in, is_scratch
from tgg.core.writing.outputs import Output

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs fork and SIGKILL")
CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "open"}
OLD = {"a": b"old a", "b": b"old b", "sub/gone": b"old, and no longer made"}
NEW = {"a": b"new a", "b": b"new b", "deep/c": b"new c"}
USERS = {"notes.txt": b"notes", ".git/HEAD": b"ref", "sub/mine": b"mine"}
FINISHED, FAILED, TOUCHED_THE_USERS = 0, 1, 2


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(**options):
    return Output(Path("work/out"), record=".record.json", **options)


def write_file(content):
    with Output(Path("work/out")).writing() as draft:
        draft.write_bytes(content)


def put(files):
    for name, content in files.items():
        (path := Path("work/out", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def held(find=Path):
    paths = {name: find(Path("work/out"), name) for name in {*OLD, *NEW}}
    return {name: path.read_bytes() for name, path in paths.items() if path.exists()}


def stopped_at(step, fault, work):
    """Runs `work` in a child, and gives its exit code and whether it reached that step."""
    if not (child := os.fork()):
        steps = count()

        def hook(event, arguments):
            if event in CHANGES:
                if event != "open" and any(str(arguments[0]).endswith(name) for name in USERS):
                    os._exit(TOUCHED_THE_USERS)
                if next(steps) == step:
                    if fault == "kill":
                        os.kill(os.getpid(), signal.SIGKILL)
                    raise OSError(errno.EIO, "Input/output error")

        sys.addaudithook(hook)
        code = FAILED
        try:
            work()
            code = FINISHED
        finally:
            os._exit(code + 8 * (next(steps) <= step))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code % 8 if code >= 0 else code, code < 8


def at_every_step(fault, arrange, work):
    for step in count():
        shutil.rmtree("work", ignore_errors=True)
        arrange()
        code, was_reached = stopped_at(step, fault, work)
        assert code != TOUCHED_THE_USERS
        if not was_reached:
            assert (code, step > 5) == (FINISHED, True)
            return
        yield code


def scratch():
    return [path for path in Path().rglob("*") if is_scratch(path)]


@pytest.mark.parametrize("fault", ["kill", "error"])
def test_a_folder_holds_the_old_files_or_the_new_and_the_users_never_move(fault):
    def arrange():
        folder().write(OLD)
        put(USERS)

    outcomes = []
    for _ in at_every_step(fault, arrange, lambda: folder().write(NEW)):
        visible = held().items()
        assert visible <= OLD.items() or visible <= NEW.items()
        whole = held(current if fault == "kill" else Path)
        assert whole in (OLD, NEW)
        outcomes.append(whole == NEW)
        folder().write(NEW)
        assert (held(), scratch()) == (NEW, [])
        assert {name: Path("work/out", name).read_bytes() for name in USERS} == USERS
    assert set(outcomes) == {True, False}


@pytest.mark.parametrize("fault", ["kill", "error"])
def test_a_new_folder_appears_whole_or_not_at_all(fault):
    for _ in at_every_step(fault, lambda: None, lambda: folder().write(NEW)):
        assert held() == NEW or not Path("work/out").exists()
        folder().write(OLD)
        assert (held(), scratch()) == (OLD, [])


@pytest.mark.parametrize("fault", ["kill", "error"])
def test_a_file_is_the_old_or_the_new_and_stays_known_as_ours(fault):
    for code in at_every_step(fault, lambda: write_file(b"old"), lambda: write_file(b"new")):
        assert Path("work/out").read_bytes() in ([b"new"] if code == FINISHED else [b"old", b"new"])
        write_file(b"third")
        assert scratch() == []


def test_what_the_user_writes_after_a_kill_is_not_replaced_in_clearing_up():
    for _ in at_every_step("kill", lambda: folder().write(OLD), lambda: folder().write(NEW)):
        put({"b": b"the user's"})
        with pytest.raises(TggError, match="out/b: it exists"):
            folder().write(NEW)
        assert held()["b"] == b"the user's"


def test_only_an_unchanged_file_of_ours_is_removed():
    folder().write(OLD)
    put({"sub/gone": b"edited"})
    folder().write({"a": b"a"})
    assert files_in(Path("work/out")) == [".record.json", "a", "sub/gone"]


@pytest.mark.parametrize("record", ["[]", "{", '{"a": 1}', '{"../outside": ["DIGEST"]}'])
def test_a_spoiled_record_shows_nothing(record):
    folder().write({"a": b"same"})
    Path("work/outside").write_bytes(b"same")
    (digest,) = folder().recorded()["a"]
    put({".record.json": record.replace("DIGEST", digest).encode()})
    with pytest.raises(TggError, match="--force"):
        folder().write({"a": b"new"})
    folder(force=True).write({"a": b"new"})
    assert Path("work/outside").exists()
