"""The user's own tables, as people save them."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.made_up import quick, toy_frames, write_custom
from tgg.base import limits
from tgg.base.errors import TggError
from tgg.readers import tables
from tgg.readers.attributes import describe, read_class_table
from tgg.readers.custom import class_encoding
from tgg.readers.numberbatch import term_of
from tgg.readers.samples import class_finder
from tgg.readers.sources import load_dataset

CLASSES = "name,legs,flies,diet\nNA,4,no,meat\nNone,2,yes,seeds\n007,0.5,no,meat\nowl,2,yes,Meat\n"
DESCRIPTIONS = [[4, 0, 1, 0], [2, 1, 0, 1], [0.5, 0, 1, 0], [2, 1, 1, 0]]


def load(folder, **changes):
    return load_dataset(quick(dataset="Custom", source=str(folder), **changes))


def described(path):
    table, names = read_class_table(path)
    return names, describe(table, class_encoding(table, quick().fetch), "cpu").tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLASSES,
        CLASSES.replace(",", ";").replace(".", ","),
        CLASSES.replace(",", "\t").replace(".", ","),
        "\ufeff" + CLASSES.replace("\n", "\r\n"),
        CLASSES.replace("name,", "Name ,").replace("yes", "TRUE").replace("no", "N"),
        "My animals, 2024\n\n" + CLASSES,
        "name\n" + CLASSES,
        "sep=;\n" + CLASSES.replace(",", ";"),
        CLASSES.replace("\n", "\n,,,\n\n"),
        CLASSES.replace("\n", ",,\n"),
        CLASSES.replace(",", ", "),
        "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLASSES.splitlines())),
        CLASSES.replace("yes", "x").replace("no", ""),
    ],
)
def test_classes_as_people_save_them(text, tmp_path):
    (tmp_path / "classes.csv").write_bytes(text.encode())
    assert described(tmp_path / "classes.csv") == (["NA", "None", "007", "owl"], DESCRIPTIONS)


def test_accents_match_however_they_are_stored(tmp_path):
    composed, apart = "caf\u00e9", "cafe\u0301"
    (path := tmp_path / "classes.csv").write_text(
        f"name,drink\na,{composed}\nb,{apart}\nc,tea\n", encoding="utf-8"
    )
    assert described(path)[1] == [[1, 0], [1, 0], [0, 1]]
    assert class_finder(["tea", composed])(apart) == 1
    assert term_of(apart) == composed


def test_classes_in_excel(tmp_path):
    frame = pd.DataFrame(
        {"Name": ["NA", "007", 12], "legs": [4, 2, 0.5], "flies": [True, False, True]}
    )
    frame.to_excel(tmp_path / "classes.xlsx", startrow=2)
    assert described(tmp_path / "classes.xlsx") == (["NA", "007", "12"], [[4, 1], [2, 0], [0.5, 1]])


@given(
    st.lists(
        st.lists(st.floats(-1e6, 1e6, width=32), min_size=2, max_size=2), min_size=1, max_size=9
    ),
    st.text("ab ,;\t\"'é=-7", min_size=1, max_size=6).map(str.strip).filter(bool),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")]),
    st.booleans(),
)
def test_any_table_that_pandas_writes_reads_back(tmp_path_factory, numbers, label, marks, index):
    path = tmp_path_factory.mktemp("table") / "samples.csv"
    frame = pd.DataFrame(numbers, columns=["x", "y"]).assign(label=label)
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=index)
    (chunk,) = tables.read_chunks(path, ["label"])
    assert (chunk.others(["label"]), chunk.text("label")) == (["x", "y"], [label] * len(numbers))
    np.testing.assert_array_equal(chunk.numbers(["x", "y"]), np.array(numbers, np.float32))


@given(st.binary(max_size=60), st.sampled_from([".csv", ".xlsx", ".parquet"]))
def test_any_bytes_are_read_or_refused_by_name(tmp_path_factory, content, suffix):
    path = tmp_path_factory.mktemp("table") / f"classes{suffix}"
    path.write_bytes(b"name,a\n" + content)
    try:
        assert all(read_class_table(path)[1])
    except TggError as error:
        assert str(path) in str(error)


def test_blanks_are_filled_and_twins_named(tmp_path, caplog):
    classes, samples = toy_frames()
    classes.iloc[3, 1:], classes.loc[5, "b"] = classes.iloc[2, 1:], None
    fetched = load(write_custom(tmp_path, classes, samples))
    assert fetched.dataset.descriptions[5, 1] == pytest.approx(classes["b"].mean())
    assert '"kind 5: b"' in caplog.text
    assert 'tell them apart: "kind 2", "kind 3"' in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLASSES + "Owl,1,no,meat\n", 'line 6: class "Owl" is already on line 5'),
        (CLASSES + ",1,no,meat\n", "line 6: the name is blank"),
        (CLASSES + "bat,two,no,meat\n", 'line 6: column "legs" is "two"'),
        (CLASSES + "bat,2,no,meat,fruit\n", "line 6: there are more cells"),
        (CLASSES + '"bat,2,no,meat\ncat,4,no,meat\n', "line 6: a quotation mark"),
        (CLASSES.replace("name", "animal"), 'no header with a column "name"'),
        (CLASSES.replace("diet", "Legs"), 'line 1: there are two columns called "Legs"'),
        ('name,mass\na,"1,200"\nb,3\n', 'line 2: the comma in "1,200" may mark decimals'),
        ("name;mass\na;1,5\nb;1.200\nc;2,5\n", 'line 3: "1.200" is ambiguous'),
        ("name,mass\na,5%\nb,7%\n", 'line 2: column "mass" is "5%"'),
        ("name\n", "there are no rows"),
        ("", "The file is empty"),
    ],
)
def test_bad_classes_are_reported_with_file_and_line(text, message, tmp_path):
    (tmp_path / "classes.csv").write_text(text)
    with pytest.raises(TggError, match=r"classes\.csv.*" + re.escape(message)):
        described(tmp_path / "classes.csv")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("label", "kinnd 3", 'class "kinnd 3" is not in classes.csv. Did you mean "kind 3"?'),
        ("label", "", "the label is blank"),
        ("f2", "", 'column "f2" is blank'),
        ("f2", "abc", 'column "f2" is "abc"'),
        ("f2", "inf", 'column "f2" is "inf"'),
        ("split", "dev", 'split is "dev". Enter train or test'),
        ("id", "row2", 'id "row2" is already on line 2'),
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


def test_too_few_classes_are_refused_before_any_encoding(tmp_path):
    (tmp_path / "classes.csv").write_text("name\ncat\ndog\nfox\n")
    for name in ("cat", "dog", "fox"):
        (tmp_path / "images" / name).mkdir(parents=True)
        (tmp_path / "images" / name / "1.png").write_text("")
    with pytest.raises(TggError, match="only 3 classes have training rows, and at least 6"):
        load(tmp_path, fetch__text_encoder="none", fetch__image_encoder="none")


@pytest.mark.parametrize(
    ("limit", "most"), [("CLASSES", 9), ("ROWS", 99), ("COLUMNS", 20), ("CELLS", 999)]
)
def test_input_past_a_limit_is_refused(limit, most, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, most)
    with pytest.raises(TggError, match=f"but the limit is {most}"):
        load(write_custom(tmp_path, *toy_frames()))
