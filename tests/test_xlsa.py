"""Reading xlsa17 from folders, zips and a server on loopback; and Numberbatch likewise."""

import gzip
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.made_up import quick, toy, write_xlsa, xlsa_content
from tgg.base.errors import TggError
from tgg.protocol.folds import make_fold
from tgg.protocol.store import read_dataset, write_dataset
from tgg.readers.digits import load_digits
from tgg.readers.numberbatch import words_for
from tgg.readers.sources import load_dataset


def load(source, dataset="cub", **changes):
    return load_dataset(quick(dataset=dataset, source=str(source), **changes))


def refused(message):
    return pytest.raises(TggError, match=re.escape(message))


@pytest.fixture
def archive(tmp_path):
    write_xlsa(tmp_path / "xlsa17/data/CUB", *xlsa_content())
    return Path(shutil.make_archive(tmp_path / "xlsa17", "zip", tmp_path, "xlsa17"))


@pytest.mark.parametrize("source", ["xlsa17.zip", ".", "xlsa17", "xlsa17/data", "xlsa17/data/CUB"])
def test_any_level_of_the_tree_and_the_zip_give_the_same(source, archive):
    fetched = load(archive.parent / source)
    np.testing.assert_array_equal(fetched.dataset.train.features, toy().dataset.train.features)
    np.testing.assert_array_equal(fetched.test.ids, toy().test.ids)
    assert fetched.dataset.names == toy().dataset.names
    assert "not the official" in fetched.dataset.info.features


def test_a_data_set_survives_being_stored(tmp_path):
    write_dataset(tmp_path, dataset := toy().dataset)
    again = read_dataset(tmp_path)
    assert (again.info, again.names) == (dataset.info, dataset.names)
    np.testing.assert_equal(vars(again.train), vars(dataset.train))


def test_other_file_names_and_fewer_keys(tmp_path):
    features, splits = xlsa_content()
    del splits["allclasses_names"]
    write_xlsa(tmp_path, features, splits)
    (tmp_path / "att_splits.mat").rename(tmp_path / "sent_splits.mat")
    with refused('there is no att_splits.mat, only "res101.mat", "sent_splits.mat". Set fetch.'):
        load(tmp_path)
    assert load(tmp_path, "FLO", fetch__splits_file="sent_splits.mat").dataset.names[0] == "class 1"


def test_validation_classes_come_from_val_loc_then_the_list_then_a_draw(tmp_path):
    def playing_unseen():
        fetched = load(write_xlsa(tmp_path, features, splits))
        fold = make_fold(fetched.dataset, "validation", 0)
        assert not set(fetched.test.ids) & {*fold.train.ids, *fold.held.ids}
        return fetched.dataset.info.splits, fold.classes[~fold.seen].tolist()

    features, splits = xlsa_content()
    splits["val_loc"] = np.arange(1, 181)  # As in 2018, with test rows among them.
    assert playing_unseen() == ("2018 release", [0, 1, 2, 3, 4, 5])
    del splits["val_loc"], splits["train_loc"]
    assert len(playing_unseen()[1]) == 6
    (tmp_path / "valclasses1.txt").write_bytes(b"\xef\xbb\xbfkind 7\r\n\r\nKind 9 \r\n")
    assert playing_unseen() == ("2019 release", [7, 9])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f, s: s.pop("trainval_loc"), 'att_splits.mat: it has no "trainval_loc"'),
        (lambda f, s: f.pop("labels"), 'res101.mat: it has no "labels"'),
        (lambda f, s: f.update(features="text"), '"features" is not a full matrix of numbers'),
        (lambda f, s: f["features"].__setitem__((3, 40), np.nan), "first for row 41"),
        (lambda f, s: s["att"].__setitem__((0, 1), np.inf), "first for class 2"),
        (lambda f, s: f.update(labels=f["labels"] - 1), '"labels" holds 0'),
        (lambda f, s: f.update(labels=f["labels"][:-1]), "there are 959 labels"),
        (lambda f, s: s.update(test_unseen_loc=[5_000]), "are numbered 1 to 960"),
        (lambda f, s: s.update(test_seen_loc=s["val_loc"]), "must be disjoint"),
        (
            lambda f, s: np.random.default_rng(0).shuffle(f["labels"]),
            "splits do not fit the features",
        ),
        (lambda f, s: f.update(features=np.zeros((9_000, 960), np.uint8)), "the limit is 8,192"),
    ],
)
def test_bad_files_get_one_message(spoil, message, tmp_path):
    spoil(*(content := xlsa_content()))
    with refused(message):
        load(write_xlsa(tmp_path, *content))


def test_damage_and_unknown_names_get_one_message(archive):
    with refused('dataset "CUBB" is not known. Did you mean "CUB"?'):
        load_dataset(quick(dataset="CUBB"))
    with refused('no data set "SUN" here, only "CUB"'):
        load(archive, "SUN")
    archive.write_bytes(archive.read_bytes()[:5_000])
    with refused("it is not a zip, or it is cut off"):
        load(archive)
    file = archive.parent / "xlsa17/data/CUB/res101.mat"
    for content in (file.read_bytes()[:9_000], b"<html>" * 50, b""):
        file.write_bytes(content)
        with pytest.raises(TggError, match=r"res101.mat: it (is damaged|has no)"):
            load(file.parent)


def download(server):
    return load_dataset(quick(dataset="CUB", fetch__url=server.url))


@pytest.mark.parametrize("faults", [[503, "cut", 500, "cut"], ["cut", "no ranges"], ["cut", 416]])
def test_a_download_retries_resumes_and_happens_once(faults, server, archive):
    server.content, server.faults = archive.read_bytes(), list(faults)
    assert len(download(server).test) == len(toy().test)
    assert max(server.starts) > 0
    requests = len(server.starts)
    download(server)
    assert len(server.starts) == requests


def test_a_download_that_breaks_off_is_carried_on_by_the_next_run(server, archive):
    server.content, server.faults = archive.read_bytes(), ["cut", *[503] * 4]
    with refused("the server answered 503"):
        download(server)
    assert download(server).dataset.names == toy().dataset.names
    assert server.starts[-1] > 0


@pytest.mark.parametrize(
    ("spoil", "faults", "message"),
    [
        (lambda _: b"\n<!doctype html><p>Sign in", [], "the server sent a web page"),
        (lambda whole: whole[:-100], [], "it is not a zip, or it is cut off"),
        (lambda whole: whole[:30_000] + bytes(9) + whole[30_009:], [], "zip"),
        (lambda whole: whole, [404], "404 Not Found"),
    ],
)
def test_a_bad_download_is_named_and_not_kept(spoil, faults, message, server, archive):
    server.content, server.faults = spoil(archive.read_bytes()), faults
    with pytest.raises(TggError, match=f"could not download.*{message}.*set source"):
        download(server)
    server.content = archive.read_bytes()
    assert download(server).dataset.names == toy().dataset.names


NUMBERBATCH = b"5 2\nkiller_whale 1 0\n/c/en/black 0 2\n/c/fr/tern 9 9\ntern 2 0\ntelevision 3 3\n"


def test_class_names_find_their_vectors(server):
    server.content = gzip.compress(NUMBERBATCH)
    settings = quick(
        graph__kind="conceptnet", words__url=server.url, words__aliases={"Orca!": "killer whale"}
    )
    names = ["killer+whale", "142.Black_Tern", "tvmonitor", "orca"]
    assert words_for(names, settings).tolist() == [[1, 0], [1, 1], [3, 3], [1, 0]]
    with refused('no vector for "zebrra". Give each a known word in words.aliases'):
        words_for(["tern", "zebrra"], settings)
    assert words_for(names, quick(words__url=server.url)) is None
    assert len(server.starts) == 1


def test_without_conceptnet_the_message_names_the_other_graph(server, tmp_path):
    server.faults = [503] * 5
    with refused("set graph.kind and reconstruct.descriptions to attributes"):
        words_for(["tern"], quick(graph__kind="conceptnet", words__url=server.url))
    (path := tmp_path / "vectors.txt").write_bytes(NUMBERBATCH + b"owl 1 x\n")
    with refused("vectors.txt, line 7: expected a term and 2 numbers"):
        words_for(["tern", "owl"], quick(graph__kind="conceptnet", words__source=str(path)))


def test_digits_shares_no_image_between_training_and_test():
    fetched = load_digits()
    train, test = (
        {half.tobytes() for half in rows.features.reshape(-1, 64)}
        for rows in (fetched.dataset.train, fetched.test)
    )
    assert not train & test
    assert fetched.dataset.seen.sum() == 70
    assert fetched.dataset.descriptions[18].tolist() == [0, 1, 1, 0, 0, 0, 0] + [1] * 7
