"""The user's own data: labels, splits, shared vectors, copies and unusable numbers."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.made_up import quick, toy_frames, write_custom
from tgg.core.base import limits
from tgg.core.base.digests import number_digests
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import firsts
from tgg.core.data.folds import make_folds
from tgg.core.data.store import read_dataset, read_rows, write_dataset, write_rows
from tgg.encoders.encoders import Runtime
from tgg.read.classes.descriptions import describe_classes, is_code
from tgg.read.samples.memory import as_chunk
from tgg.read.samples.samples import class_finder
from tgg.read.sources.custom import from_memory, load_custom
from tgg.read.sources.sources import load_dataset, recognise
from tgg.read.tables import tables

FEATURES = [f"f{number}" for number in range(24)]


def load(folder, **changes):
    return load_dataset(quick(dataset="Custom", source=str(folder), **changes))


def notes_of(fetched):
    return " ".join(fetched.dataset.info.notes)


def vector_classes(count=32):
    """Class means, with the columns in another order."""
    means = toy_frames()[1].groupby("label", sort=False)[FEATURES[::-1]].mean()
    return means.rename_axis("name").reset_index().sort_values("name", key=kind_number)[:count]


def kind_number(names):
    return names.str[5:].astype(int)


def few_rows(classes, rows):
    samples = toy_frames(split=False)[1]
    return samples[kind_number(samples["label"]) < classes].groupby("label").head(rows)


def test_blanks_are_filled_and_twins_named(tmp_path, caplog):
    classes, samples = toy_frames()
    classes.iloc[3, 1:], classes.loc[5, "b"] = classes.iloc[2, 1:], None
    fetched = load(write_custom(tmp_path, classes, samples))
    assert fetched.dataset.descriptions[5, 1] == pytest.approx(classes["b"].mean())
    assert '"kind 5: b"' in caplog.text
    assert 'tell them apart: "kind 2", "kind 3"' in caplog.text


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("label", "kinnd 3", 'class "kinnd 3" is not in classes.csv. Did you mean "kind 3"?'),
        ("f2", "", 'column "f2" is blank'),
        ("f2", "abc", 'column "f2" is "abc"'),
        ("f2", "inf", 'column "f2" is "inf"'),
        ("split", "spare", 'split is "spare". Enter train, val or test'),
    ],
)
def test_bad_samples_are_reported_with_file_and_line(column, value, message, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 400)
    classes, samples = toy_frames()
    samples = samples.astype(object)
    samples.loc[39, column] = value
    with pytest.raises(TggError, match=re.escape(f"samples.csv, line 41: {message}")):
        load(write_custom(tmp_path, classes, samples))


def test_parquet_equals_csv_and_the_split_is_obeyed(tmp_path):
    classes, samples = toy_frames()
    from_csv = load(write_custom(tmp_path, classes, samples))
    samples.rename(columns={"label": "Label"}).set_axis(samples.index * 2 + 1).to_parquet(
        tmp_path / "samples.parquet"
    )
    with pytest.raises(TggError, match="Keep only one"):
        load(tmp_path)
    (tmp_path / "samples.csv").unlink()
    np.testing.assert_equal(vars(load(tmp_path).dataset.train), vars(from_csv.dataset.train))
    assert list(from_csv.test.ids) == list(samples["id"][samples["split"] == "test"])
    assert len(from_csv.held_out) == 0


def test_without_a_split_classes_rows_and_whole_groups_are_held_out(tmp_path, caplog):
    classes, samples = toy_frames(split=False)
    samples = samples[samples["label"] != "kind 31"]
    samples["group"] = [f"camera {number % 11}" for number in range(len(samples))]
    fetched = load(write_custom(tmp_path, classes, samples))
    train, notes = fetched.dataset.train, " ".join(fetched.dataset.info.notes)
    assert (len(fetched.dataset.names), fetched.dataset.seen.sum()) == (32, 25)
    assert not set(train.groups) & set(fetched.test.groups)
    assert sorted([*train.ids, *fetched.held_out.ids]) == sorted(samples["id"])
    assert "6 whole classes" in notes
    assert "Chance would score 14.3%" in notes
    assert "the estimate is rough" in caplog.text
    assert (
        list(load(tmp_path).test.ids)
        == list(fetched.test.ids)
        != list(load(tmp_path, seed=1).test.ids)
    )


def test_a_group_on_both_sides_of_the_users_split_is_refused(tmp_path):
    classes, samples = toy_frames()
    with pytest.raises(TggError, match='line 578: group "ann" has both train and test rows'):
        load(write_custom(tmp_path, classes, samples.assign(group="ann")))


@pytest.mark.parametrize(
    ("limit", "most"), [("CLASSES", 9), ("ROWS", 99), ("COLUMNS", 20), ("CELLS", 999)]
)
def test_input_past_a_limit_is_refused(limit, most, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, most)
    with pytest.raises(TggError, match=f"but the limit is {most}"):
        load(write_custom(tmp_path, *toy_frames()))


@pytest.mark.parametrize("word", ["val", "Validation", "dev"])
def test_validation_rows_train_beside_test_rows_and_else_stand_in_for_them(
    word, tmp_path, monkeypatch
):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 2_000)
    classes, samples = toy_frames()
    tested = list(samples["id"][samples["split"] == "test"])
    beside = samples.assign(split=samples["split"].mask(samples.index < 5, word))
    for marked in (beside, samples.replace({"split": {"test": word}})):
        fetched = load_custom(write_custom(tmp_path, classes, marked), quick(), draw_split=False)
        assert list(fetched.test.ids) == tested
        assert len(fetched.dataset.train) == len(samples) - len(tested)


@pytest.mark.parametrize("form", ["{}.0", "{}.00", "{},0", "{:.18e}", float])
def test_a_label_with_decimals_is_the_whole_number(form, tmp_path):
    classes, samples = toy_frames()
    expected = load(write_custom(tmp_path, classes, samples)).dataset.train.labels
    labels = kind_number(samples["label"]).map(getattr(form, "format", form))
    write_custom(tmp_path, classes.assign(name=classes.index), samples.assign(label=labels))
    np.testing.assert_array_equal(load(tmp_path).dataset.train.labels, expected)


def test_names_match_by_spelling_but_numbers_stay_apart():
    find = class_finder(["tea", "caf\u00e9", "1.1", "2.0", "007", "1"])
    asked = ["TEA", "cafe\u0301", "1.10", "2", "7", "1.0", "1,000"]
    assert list(map(find, asked)) == [0, 1, None, 3, None, 5, None]


def test_ids_past_the_signed_range_are_kept(tmp_path):
    classes, samples = toy_frames()
    classes.to_csv(tmp_path / "classes.csv", index=False)
    ids = np.iinfo(np.uint64).max - np.arange(len(samples), dtype=np.uint64)
    samples.assign(id=ids).to_parquet(tmp_path / "samples.parquet")
    dataset = load(tmp_path).dataset
    write_rows(tmp_path / "rows.parquet", dataset.train, dataset.names)
    assert read_rows(tmp_path / "rows.parquet", dataset.names).ids[1] == "18446744073709551614"


def test_columns_are_shared_by_name_and_further_ones_are_attributes(tmp_path):
    attributes, samples = toy_frames()
    classes = vector_classes().rename(columns={"f3": "F3"})
    expected = vector_classes()[FEATURES].to_numpy()
    dataset = load(write_custom(tmp_path, classes, samples)).dataset
    assert (dataset.info.encoding.shared, dataset.info.encoding.text_encoder) == ("columns", None)
    np.testing.assert_array_equal(dataset.named, expected)
    np.testing.assert_array_equal(dataset.descriptions, expected)

    dataset = load(write_custom(tmp_path, classes.merge(attributes), samples)).dataset
    np.testing.assert_array_equal(dataset.named, expected)
    np.testing.assert_array_equal(dataset.descriptions, attributes[list("abcdef")])
    encoding = dataset.info.encoding
    descriptions, named = describe_classes(as_chunk("new", classes[:2]), encoding, Runtime())
    assert np.isnan(descriptions).all()
    np.testing.assert_array_equal(named, expected[:2])
    assert describe_classes(as_chunk("new", attributes), encoding, Runtime())[1] is None
    with pytest.raises(TggError, match="a name is not enough"):
        describe_classes(as_chunk("new", classes[["name"]]), encoding, Runtime())


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda classes: classes.rename(columns=lambda name: name.replace("f", "t")), ""),
        (lambda classes: classes.drop(columns="f7"), 'it lacks "f7"'),
        (lambda classes: classes.assign(f24=classes["f0"]), 'it goes on to "f24"'),
    ],
)
def test_other_columns_are_no_shared_space(change, warning, tmp_path, caplog):
    dataset = load(write_custom(tmp_path, change(vector_classes()), toy_frames()[1])).dataset
    assert dataset.named is None
    assert warning in caplog.text and ("named like the features" in caplog.text) == bool(warning)


@pytest.mark.parametrize("header", [None, ["label", *FEATURES]])
def test_with_no_samples_numbers_are_vectors(header, tmp_path):
    vector_classes().to_csv(tmp_path / "classes.csv", index=False)
    if header:
        (tmp_path / "samples.csv").write_text(",".join(header))
    fetched = load(tmp_path)
    write_dataset(tmp_path / "stored", fetched.dataset)
    dataset = read_dataset(tmp_path / "stored")
    np.testing.assert_array_equal(dataset.named, vector_classes()[dataset.info.encoding.features])
    assert dataset.train.features.shape == fetched.test.features.shape == (0, 24)
    assert "Accuracy cannot be measured" in notes_of(fetched)
    assert ("taken as each class's vector" in notes_of(fetched)) == (not header)


@pytest.mark.parametrize(
    ("listed", "seen", "rows", "held_classes", "tested", "note"),
    [
        (32, 32, 1, 0, 0, "Accuracy cannot be measured"),
        (2, 2, 30, 0, 12, "zsl and hm cannot be measured"),
        (32, 3, 10, 0, 6, "settings are fixed"),
        (32, 11, 10, 0, 22, "zsl and hm cannot be measured"),
        (32, 12, 10, 2, 40, "2 whole classes"),
    ],
)
def test_a_split_is_drawn_as_far_as_the_labels_allow(
    listed, seen, rows, held_classes, tested, note, tmp_path
):
    fetched = load(write_custom(tmp_path, vector_classes(listed), few_rows(seen, rows)))
    assert (fetched.dataset.seen.sum(), len(fetched.test)) == (seen - held_classes, tested)
    assert note in notes_of(fetched)
    validates = len(make_folds(fetched.dataset, 0)) > 1
    assert validates != ("settings are fixed" in notes_of(fetched))
    whole = load_custom(tmp_path, quick(), draw_split=False)
    assert (len(whole.dataset.train), len(whole.test)) == (seen * rows, 0)


def test_attributes_need_enough_seen_classes_unless_all_have_rows(tmp_path):
    classes = toy_frames()[0]
    write_custom(tmp_path, classes, few_rows(3, 10))
    for read in (load, lambda folder: recognise(folder, None)):
        with pytest.raises(TggError, match="only 3 classes have training rows, and at least 4"):
            read(tmp_path)
    assert load(write_custom(tmp_path, classes[:3], few_rows(3, 10))).dataset.seen.all()
    assert load(write_custom(tmp_path, classes, few_rows(5, 10))).dataset.seen.sum() == 5


def test_two_groups_are_scored_with_fixed_settings(tmp_path):
    classes, samples = toy_frames(split=False)
    fetched = load(write_custom(tmp_path, classes, samples.assign(group=samples.index % 2)))
    assert len(set(fetched.dataset.train.groups)) == len(set(fetched.test.groups)) == 1
    assert list(make_folds(fetched.dataset, 0)) == ["final"]
    assert "settings are fixed" in notes_of(fetched)


def test_labels_alone_name_the_classes_and_need_no_encoder(tmp_path):
    few_rows(8, 10).to_csv(tmp_path / "samples.csv", index=False)
    dataset = load(tmp_path).dataset
    assert dataset.names == [f"kind {number}" for number in range(8)]
    assert dataset.seen.all() and dataset.info.encoding.text_encoder is None


@given(st.lists(st.lists(st.integers(-1, 1), min_size=3, max_size=3), max_size=30))
def test_a_rows_original_is_its_first_equal(rows):
    features = np.array(rows, np.float32).reshape(len(rows), 3)
    expected = [rows.index(row) for row in rows]
    features[::2][features[::2] == 0] = -0.0
    assert firsts(number_digests(features)).tolist() == expected


def test_copies_stay_together_and_are_named_across_classes_and_splits(tmp_path, caplog):
    classes, samples = toy_frames()
    samples = samples.drop(columns="id")
    doubled = pd.concat([samples, samples]).drop(columns="split")
    fetched = load(write_custom(tmp_path, classes, doubled))
    fold = make_folds(fetched.dataset, 0)["validation"]
    for one, other in ((fetched.dataset.train, fetched.test), (fold.train, fold.held)):
        assert len(other) and not set(map(bytes, one.features)) & set(map(bytes, other.features))
    assert "copies" not in caplog.text

    clean = load(write_custom(tmp_path, classes, samples)).dataset.train
    leaks = samples[:7].assign(split="test", group="one camera")
    leaks.loc[0, "label"] = "kind 5"
    leaky = load(write_custom(tmp_path, classes, pd.concat([samples, leaks]))).dataset
    notes = " ".join(leaky.info.notes)
    assert "7 of the 391 test rows are copies of training rows" in notes
    assert '1 rows are copies of a row of another class, such as "1" (kind 0)' in notes
    np.testing.assert_array_equal(leaky.train.groups, clean.groups)


def with_cell(value):
    return lambda rows: rows.assign(f2=rows["f2"].mask(rows.index == 39, value))


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize(
    ("change", "message", "refused"),
    [
        (lambda rows: rows * 0 + 3, "the features are constant", True),
        (lambda rows: rows + 1e9, "at an offset of 1e+09", True),
        (with_cell(-3.4e38), 'column "f2" is -3.4e+38, which looks like a no-data value', True),
        (with_cell(1e20), 'column "f2" is 1e+20', True),
        (with_cell(-9999), 'column "f2" is -9999, which looks like a no-data value', False),
        (lambda rows: rows.assign(f2=rows["f2"] + 1e9), 'columns "f2" are constant', False),
        (lambda rows: rows.assign(f2=rows["f2"] * 1e6), 'columns "f2" vary over', False),
        (lambda rows: rows[["f2"]], "only one feature column", False),
    ],
)
def test_numbers_that_cannot_work_say_why(change, message, refused, in_memory, tmp_path, caplog):
    classes, samples = toy_frames()[0], few_rows(32, 3).reset_index()
    rows = change(samples[FEATURES].astype(float))

    def read():
        if in_memory:
            return from_memory(as_chunk("classes", classes), rows, samples["label"], None, quick())
        return load(write_custom(tmp_path, classes, rows.assign(label=samples["label"])))

    if refused:
        with pytest.raises(TggError, match=re.escape(message)):
            read()
    else:
        read()
        assert message in caplog.text


def test_one_attribute_is_warned_of(tmp_path, caplog):
    classes, samples = toy_frames()
    load(write_custom(tmp_path, classes[["name", "a"]].assign(legs=4), samples))
    assert 'only one attribute, "a"' in caplog.text


def test_codes_are_told_from_names():
    codes = ["n01500000", "17", "SKU-0042", "class_3", "A12B", "B07XJ8C8F5", "3.1.2", "9f86d081"]
    names = ["Boeing 747", "001.Black_footed_Albatross", "7-Eleven", "cat", "decaffed", "3 \u732b"]
    assert list(filter(is_code, codes + names)) == codes


def test_rows_in_memory_give_what_files_give(tmp_path):
    classes, samples = vector_classes(), few_rows(8, 5)
    samples = pd.concat([samples, samples[:2].assign(id=["x", "y"])])
    samples["group"] = np.arange(len(samples)) // 3
    filed = load_custom(write_custom(tmp_path, classes, samples), quick(), False).dataset
    table = as_chunk("classes", classes)
    given = from_memory(table, samples, samples["label"], samples["group"], quick())
    np.testing.assert_equal(vars(given.train), vars(filed.train))
    np.testing.assert_array_equal(given.named, filed.named)
    for nothing in (None, [], pd.DataFrame()):
        assert from_memory(table, nothing, [], None, quick()).train.features.shape == (0, 24)
    with pytest.raises(TggError, match="X has 42 rows"):
        from_memory(table, samples, samples["label"][1:], None, quick())
