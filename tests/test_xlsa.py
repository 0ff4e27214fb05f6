"""Reading xlsa17 from folders and zips, and the files that people make in its format."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csc_array

from tests.made_up import quick, toy, write_xlsa, xlsa_content
from tgg.core.base.errors import TggError
from tgg.core.data.folds import make_folds
from tgg.core.data.store import read_dataset, write_dataset
from tgg.read.benchmarks.digits import load_digits
from tgg.read.benchmarks.xlsa import OFFICIAL_ROWS
from tgg.read.sources.sources import load_dataset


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
        fold = make_folds(fetched.dataset, 0)["validation"]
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
        (lambda f, s: f["features"].fill(1), "res101.mat: the features are constant"),
        (
            lambda f, s: f["features"].__setitem__((3, 40), -3.4e38),
            'row 41: column "f3" is -3.4e+38',
        ),
        (lambda f, s: f["labels"].__setitem__(7, 0), '"labels" holds 0'),
        (lambda f, s: f.update(labels=f["labels"].reshape(2, -1)), '"labels" is 2 by 480'),
        (lambda f, s: s.update(val_loc=np.ones(50, bool)), '"val_loc" marks 50 rows'),
        (lambda f, s: s.update(att=s["att"][:, 1:]), 'has 32 names, but "att" is 6 by 31'),
        (lambda f, s: s.update(att=np.ones((33, 40)), allclasses_names=[]), "which way round"),
        (
            lambda f, s: (
                f.update(labels=f["labels"] - 1),
                change_lists(s, lambda rows: rows[rows < 960]),
            ),
            "may count from 0, as the other file does, or from 1",
        ),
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


def same_data(fetched, names=True):
    for ours, clean in [(fetched.dataset.train, toy().dataset.train), (fetched.test, toy().test)]:
        for field in ("ids", "labels", "features"):
            np.testing.assert_array_equal(getattr(ours, field), getattr(clean, field))
    np.testing.assert_array_equal(fetched.dataset.descriptions, toy().dataset.descriptions)
    assert fetched.dataset.info.validation_classes == list(range(6))
    assert not names or fetched.dataset.names == toy().dataset.names


def change_lists(splits, change):
    splits.update({key: change(rows) for key, rows in splits.items() if key.endswith("_loc")})


HOME_MADE = {
    "att turned": lambda f, s: s.update(att=s["att"].T),
    "att turned, no names": lambda f, s: s.update(att=s["att"].T, allclasses_names=[]),
    "features turned": lambda f, s: f.update(features=f["features"].T),
    "pooled": lambda f, s: f.update(features=f["features"].T[:, :, None, None]),
    "char matrix": lambda f, s: s.update(allclasses_names=toy().dataset.names),
    "labels from 0": lambda f, s: f.update(labels=f["labels"] - 1),
    "one-hot labels": lambda f, s: f.update(labels=np.eye(32)[f["labels"] - 1]),
    "rows from 0": lambda f, s: change_lists(s, lambda rows: rows - 1),
    "masks": lambda f, s: change_lists(s, lambda rows: np.isin(np.arange(1, 961), rows)),
    "row vectors": lambda f, s: change_lists(s, lambda rows: rows[None].astype(float)),
    "sparse features": lambda f, s: f.update(features=csc_array(f["features"].astype(float))),
    "sparse att": lambda f, s: s.update(att=csc_array(s["att"].astype(float))),
    "odd extras": lambda f, s: s.update(original_att="unknown", notes={"by": "me"}),
}


def test_a_file_that_is_pythonic_throughout(tmp_path):
    content = xlsa_content()
    for change in ("att turned, no names", "labels from 0", "rows from 0", "features turned"):
        HOME_MADE[change](*content)
    same_data(load(write_xlsa(tmp_path, *content)), names=False)


@pytest.mark.parametrize("change", HOME_MADE)
def test_each_home_made_form(change, tmp_path):
    HOME_MADE[change](*(content := xlsa_content()))
    same_data(load(write_xlsa(tmp_path, *content)), names="no names" not in change)


def as_matlab_saves(folder, version, **extra):
    import matio  # Here, since importing it changes an option of pandas.

    features, splits = xlsa_content()
    splits["allclasses_names"] = np.array(toy().dataset.names, np.dtypes.StringDType())[:, None]
    folder.mkdir(exist_ok=True)
    for name, content in [("res101.mat", features), ("att_splits.mat", splits)]:
        matio.save_to_mat(folder / name, content | extra, version=version)
    return folder


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_string_arrays_and_version_7_3_are_read_in_folders_and_zips(version, tmp_path):
    note = np.array([["by hand"]], np.dtypes.StringDType())
    folder = as_matlab_saves(tmp_path / "CUB", version, note=note)
    same_data(load(folder))
    same_data(load(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "CUB")))


def test_strings_that_cannot_be_decoded_leave_numbered_classes_and_a_remedy(tmp_path, caplog):
    file = as_matlab_saves(tmp_path, "v7") / "att_splits.mat"
    content = file.read_bytes()
    file.write_bytes(content[:116] + bytes(8) + content[124:])  # Where the strings are kept.
    assert load(tmp_path).dataset.names[0] == "class 1"
    assert "Save cellstr(allclasses_names)" in caplog.text


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (b"\x89HDF\r\n\x1a\n", "plain HDF5"),
        (b"# Created by Octave 9.1", "Octave's text format"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "7.3 file that cannot be read"),
    ],
)
def test_other_formats_are_named(start, message, tmp_path):
    (write_xlsa(tmp_path, *xlsa_content()) / "res101.mat").write_bytes(start.ljust(600))
    with refused(message):
        load(tmp_path)


def test_features_are_official_only_in_the_official_shape(tmp_path, monkeypatch):
    features, splits = xlsa_content()
    write_xlsa(
        tmp_path, features | {"features": np.tile(features["features"], (86, 1))[:2048]}, splits
    )
    assert "not the official" in load(tmp_path).dataset.info.features
    monkeypatch.setitem(OFFICIAL_ROWS, "CUB", 960)
    assert load(tmp_path).dataset.info.features == "2048 columns from res101.mat"


def test_digits_shares_no_image_between_training_and_test():
    fetched = load_digits()
    train, test = (
        {half.tobytes() for half in rows.features.reshape(-1, 64)}
        for rows in (fetched.dataset.train, fetched.test)
    )
    assert not train & test
    assert fetched.dataset.seen.sum() == 70
    assert fetched.dataset.descriptions[18].tolist() == [0, 1, 1, 0, 0, 0, 0] + [1] * 7
