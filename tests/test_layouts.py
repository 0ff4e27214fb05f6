"""Photos and texts in every layout, for training, for scoring and for prediction."""

import json
import os
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.made_up import quick, toy, toy_frames
from tests.tiny_encoders import COLOURS, write_encoders, write_joint, write_pictures
from tgg.core.base.errors import TggError
from tgg.core.base.limits import CHARACTERS
from tgg.core.base.reading import PLAIN
from tgg.core.base.vectors import firsts
from tgg.encoders.encoders import Runtime, encode_texts
from tgg.read.samples.inputs import as_features, read_batches, sample_batches
from tgg.read.samples.labelled import read_labelled, shown_for
from tgg.read.sources.custom import from_memory, from_names, load_custom, survey_folder
from tgg.read.sources.sources import recognise

NAMES = sorted(COLOURS[:3])
TEXTS = [(f"{name} {word}", name) for name in NAMES for word in ("zebra", "otter")]
RUNTIME = Runtime("cpu")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return quick().changed(write_encoders(tmp_path_factory.mktemp("encoders")))


def touch(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return folder


def read(folder):
    found = survey_folder(folder)
    pairs = zip(found.labels, found.is_test, strict=True)
    return sorted((found.names[label], "test" if test else "train") for label, test in pairs)


def labels_in(source):
    batches = sample_batches(source, labels="optional")
    return {label for batch in batches for label in batch.labels if label}


def write_colours(folder, count=3):
    for name in NAMES:
        write_pictures(folder / name, name, count)
    return folder


def write_texts(folder, **columns):
    frame = pd.DataFrame(TEXTS, columns=["text", "label"]).assign(**columns)
    frame.to_csv(folder / "samples.csv", index=False)
    return folder


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train/{}", "test/{}"),
        ("images/Train/{}/day one", "images/valid/{}"),
        ("data/train/{}", "data/dev/{}"),
        ("training_set/training_set/{}", "test_set/test_set/{}"),
        ("{}/train", "{}/validation"),
    ],
)
def test_split_folders(train, test, tmp_path):
    names = ("bus", "car", "train")
    touch(tmp_path, *(f"{p.format(name)}/0.JPG" for p in (train, test) for name in names))
    assert read(tmp_path) == [(name, side) for name in names for side in ("test", "train")]


def test_a_val_folder_trains_where_there_is_a_test_folder(tmp_path):
    touch(tmp_path, "train/a/0.png", "val/b/0.png", "test/a/0.png")
    assert read(tmp_path) == [("a", "test"), ("a", "train"), ("b", "train")]


@pytest.mark.parametrize("top", ["", "images/"])
def test_folders_name_the_classes_and_one_may_be_called_train(top, tmp_path):
    touch(tmp_path, *(f"{top}{name}/day/0.png" for name in ("bus", "car", "train")), "LICENSE")
    assert read(tmp_path) == [("bus", "train"), ("car", "train"), ("train", "train")]
    assert recognise(tmp_path, None) == "custom"


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("at_the_top", [False, True])
def test_imagefolder(suffix, at_the_top, tmp_path, caplog):
    rows = {"train/0.png": "cat", "train/1.png": "dog", "test/0.png": "dog"}
    touch(tmp_path, *rows, "train/forgotten.png")
    for folder in [""] if at_the_top else ["train/", "test/"]:
        listed = [(f.removeprefix(folder), n) for f, n in rows.items() if f.startswith(folder)]
        frame = pd.DataFrame(listed, columns=["file_name", "label"]).assign(text="a caption")
        path = tmp_path / f"{folder}metadata.{suffix}"
        if suffix == "jsonl":
            path.write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
        else:
            getattr(frame, f"to_{suffix}")(path, index=False)
    assert read(tmp_path) == [("cat", "train"), ("dog", "test"), ("dog", "train")]
    assert 'left out (1): "train/forgotten.png"' in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_are_spelled_out(tmp_path):
    touch(tmp_path, "tea/0.png", os.fsdecode(b"caf\xe9/\xe9.png"))
    assert survey_folder(tmp_path).samples.ids == ["caf\\xe9/\\xe9.png", "tea/0.png"]


def test_links_are_followed_and_only_litter_goes_unnamed(tmp_path, caplog):
    source = touch(tmp_path / "source", "a/0.png", "a/raw.cr2", "a/bare", "loose.png")
    touch(source, "a/Thumbs.db", "a/.DS_Store", "a/._0.png", "__MACOSX/a/0.png", "a/desktop.ini")
    for name in ("b", "c"):
        (source / name).symlink_to(touch(tmp_path / "elsewhere", "0.png"))
    (source / "a/loop").symlink_to(source)
    (source / "a/gone.png").symlink_to(tmp_path / "gone.png")
    assert read(source) == [(name, "train") for name in "abc"]
    named = re.findall(r'"(.*?)"', caplog.text)
    assert sorted(named) == ["a/bare", "a/gone.png", "a/raw.cr2", "loose.png"]
    with pytest.raises(TggError, match=r'links lead nowhere.*"a/gone.png". Mend or remove'):
        recognise(source, None)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "there are no samples here"),
        ({"0.png": "", "1.png": ""}, "2 photos are in no class's folder"),
        ({"train/0.png": "", "test/0.png": ""}, "2 photos are in no class's folder"),
        ({"pets/cat/0.png": "", "pets/dog/0.png": ""}, 'only one class, "pets"'),
        ({"train/a/0.png": "", "rest/a/0.png": ""}, '"train" may be a split or a class'),
        ({"a/0.pdf": "", "b/0.pdf": ""}, 'only "a/0.pdf", "b/0.pdf"'),
        ({"a/0.txt": "", "b/0.txt": ""}, "every text is blank"),
        ({"classes.csv": "name\na\nb", "train.csv": ""}, 'no samples here, only "train.csv"'),
        ({"classes.csv": "name,fur\na,yes\nb,no"}, "attributes mean nothing until"),
        ({"classes.csv": "name\na\nb", "c/0.png": ""}, 'class "c" is not in classes.csv'),
        ({"samples.csv": "label,path\na,0.png\nb,1.png"}, "none of its photos exists"),
        ({"samples.csv": "label,shot\na,0.png\nb,1.png"}, "the photos with --path-column"),
        ({"samples.csv": "label,text\na,\nb, "}, "every text is blank"),
        ({"samples.csv": f"label,text\na,{'x' * (CHARACTERS + 1)}"}, "line 2: the text has"),
        ({"metadata.csv": "file_name,caption\n0.png,a", "0.png": ""}, 'no column "label"'),
        ({"metadata.jsonl": '{"file_name": ', "0.png": ""}, "line 1: it is not a whole JSON"),
    ],
)
def test_a_source_that_cannot_be_used_is_refused_at_once(files, message, tmp_path):
    for name, text in files.items():
        (touch(tmp_path, name) / name).write_text(text)
    for dataset in (None, "custom"):
        with pytest.raises(TggError, match=re.escape(message)):
            recognise(tmp_path, dataset)


def test_too_few_classes_are_refused_before_any_photo_is_encoded(settings, tmp_path, monkeypatch):
    monkeypatch.setattr("tgg.encoders.encoders.encode_images", None)
    (touch(tmp_path, "red/0.png") / "classes.csv").write_text("name\nred\nblue\n")
    with pytest.raises(TggError, match=r"only 1 classes have training rows.*with a text tower"):
        load_custom(tmp_path, settings)


def test_copies_of_a_photo_stay_together_in_any_format(settings, tmp_path):
    for photo in list(write_colours(tmp_path, 5).glob("*/*.png")):
        shutil.copy(photo, photo.with_suffix(".copy.png"))
        Image.open(photo).save(photo.with_suffix(".bmp"))
    fetched = load_custom(tmp_path, settings)
    train, test = ({i.split(".")[0] for i in r.ids} for r in (fetched.dataset.train, fetched.test))
    assert (len(train), len(test), len(train & test)) == (12, 3, 0)


def test_texts_share_the_space_of_the_bare_names(settings, tmp_path, caplog):
    write_texts(tmp_path, author="ann")
    with (tmp_path / "samples.csv").open("a") as file:
        file.write("BLUE  zebra,blue,bob\n")
    (tmp_path / "classes.csv").write_text("name,description\nblue,otter\ngreen,\nred,zebra\ncyan,")
    dataset = load_custom(tmp_path, settings, draw_split=False).dataset
    encoding = dataset.info.encoding
    for found, texts in [
        (dataset.named, [*NAMES, "cyan"]),
        (dataset.descriptions, ["otter", "green", "zebra", "cyan"]),
        (dataset.train.features[:6], [text for text, _ in TEXTS]),
    ]:
        expected = encode_texts(texts, encoding, RUNTIME)[:, : found.shape[1]]
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert firsts(dataset.train.groups).tolist() == [0, 1, 2, 3, 4, 5, 0]
    assert 'the columns "author" are not' in caplog.text

    (tmp_path / "classes.csv").write_text("name,size,fur\nblue,1,no\ngreen,2,no\nred,3,yes")
    dataset = load_custom(tmp_path, settings).dataset
    assert dataset.descriptions.tolist() == [[1, 0], [2, 0], [3, 1]]
    expected = encoding.last_vectors(encode_texts(NAMES, encoding, RUNTIME))
    np.testing.assert_allclose(dataset.named, expected, atol=1e-5)


def test_a_joint_encoder_names_the_classes_with_any_amount_of_photos(tmp_path):
    settings = quick(fetch__image_encoder=str(write_joint(tmp_path / "joint")))
    alone = from_names(NAMES, settings).dataset
    prompts = [f"a photo of a {name}." for name in NAMES]
    expected = encode_texts(prompts, alone.info.encoding, RUNTIME)
    np.testing.assert_array_equal(alone.descriptions, expected)
    write_pictures((source := tmp_path / "source") / "red", "red", 1)
    (source / "classes.csv").write_text("name,size,fur\nblue,1,no\ngreen,2,no\nred,3,yes")
    dataset = load_custom(source, settings).dataset
    assert dataset.descriptions.tolist() == [[1, 0], [2, 0], [3, 1]]
    assert dataset.info.descriptions == "2 attributes from classes.csv; names, through joint"
    for found, rows in ((alone, 0), (dataset, 1)):
        np.testing.assert_array_equal(found.named, expected)
        assert found.train.features.shape == (rows, 2 * expected.shape[1])


def test_beside_a_path_a_text_is_a_note(tmp_path):
    touch(write_texts(tmp_path, path=[f"{n}.png" for n in range(6)]), "0.png")
    assert survey_folder(tmp_path).samples.kind == "photos"


def test_names_alone_are_photos_unless_texts_are_asked_for(settings, tmp_path):
    (tmp_path / "classes.csv").write_text("\n".join(["name", *NAMES]))
    assert survey_folder(tmp_path).samples.kind == "photos"
    asked = load_custom(tmp_path, settings, text=True).dataset
    (tmp_path / "samples.csv").write_text("text,label\n")
    by_header = load_custom(tmp_path, settings).dataset
    for dataset in (asked, by_header, from_names(NAMES, settings, True).dataset):
        assert dataset.info.encoding.text_rows and dataset.train.features.shape == (0, 352)
        np.testing.assert_array_equal(dataset.named, asked.named)


def test_code_names_ask_for_descriptions_which_then_speak_for_them(settings, tmp_path, caplog):
    (tmp_path / "classes.csv").write_text("name,description\nn015,\nn016,red\n")
    load_custom(tmp_path, settings, text=True)
    assert re.search('"n015" look like codes.*Add a description', caplog.text)
    caplog.clear()
    (tmp_path / "classes.csv").write_text("name,description\nn015,blue\nn016,red\n")
    dataset = load_custom(tmp_path, settings, text=True).dataset
    np.testing.assert_array_equal(dataset.named, dataset.descriptions)
    assert not caplog.text


def test_photos_come_as_paths_images_bytes_or_frames(settings, tmp_path):
    paths = sorted(write_colours(tmp_path).glob("*/*.png"))
    labels = [path.parent.name for path in paths]
    dataset = from_memory(None, list(map(str, paths)), labels, None, settings)
    encoding, expected = dataset.info.encoding, dataset.train.features
    frame = pd.DataFrame({"path": paths, "text": "a note"}, index=list("abcdefghi"))
    for rows in (
        tmp_path,
        paths,
        map(Image.open, paths),
        [path.read_bytes() for path in paths],
        frame,
        frame["path"],
    ):
        np.testing.assert_allclose(as_features(rows, encoding, RUNTIME), expected, atol=1e-4)
    for one in (str(paths[0]), Image.open(paths[0]), paths[0].read_bytes(), frame.iloc[0]):
        np.testing.assert_allclose(as_features(one, encoding, RUNTIME), expected[:1], atol=1e-4)
    with pytest.raises(TggError, match="row 2: it cannot be read as an image"):
        as_features([paths[0], b"no photo"], encoding, RUNTIME)

    (batch,) = read_labelled(tmp_path, encoding, RUNTIME, [])
    assert (batch.labels, batch.items, batch.splits) == (labels, paths, [])
    assert shown_for(tmp_path, [batch.ids[4]]) == {"green/1.png": paths[4]}
    assert (labels_in(tmp_path), labels_in(tmp_path / "red")) == (set(NAMES), set())


def test_texts_come_as_strings_frames_tables_or_lines(settings, tmp_path):
    texts, labels = map(list, zip(*TEXTS, strict=True))
    dataset = from_memory(None, texts, labels, None, settings)
    encoding, expected = dataset.info.encoding, dataset.train.features
    table = write_texts(tmp_path, split=["train", "val"] * 3) / "samples.csv"
    frame = pd.read_csv(table)
    (lines := tmp_path / "lines.txt").write_text("\n\n".join(texts))
    for rows in (texts, np.array(texts), frame, frame["text"], table, str(table), lines):
        np.testing.assert_allclose(as_features(rows, encoding, RUNTIME), expected, atol=1e-5)
    assert next(read_batches(lines, encoding, RUNTIME))[0] == [1, 3, 5, 7, 9, 11]
    for text in (".", "see missing.csv", "red " * 200):
        np.testing.assert_array_equal(
            as_features(text, encoding, RUNTIME), as_features([text], encoding, RUNTIME)
        )
    with pytest.raises(TggError, match=r"row 2: it is 7\. Give a text"):
        as_features(["red", 7], encoding, RUNTIME)
    with pytest.raises(TggError, match="trained on texts, not on images"):
        as_features(Image.new("RGB", (2, 2)), encoding, RUNTIME)

    for source in (tmp_path, table, frame):
        (batch,) = read_labelled(source, encoding, RUNTIME, [])
        batch = batch.take(np.flatnonzero(np.array(batch.splits) == "test"))
        assert (list(batch.ids), batch.items, batch.labels) == ([2, 4, 6], texts[1::2], NAMES)
    assert next(read_labelled(texts, encoding, RUNTIME, [], labels)).labels == labels
    assert shown_for(tmp_path, ["2"], PLAIN) == {"2": texts[1]}
    assert labels_in(table) == labels_in(frame) == set(NAMES)


def test_a_series_is_matched_by_name_and_no_data_is_refused(tmp_path):
    encoding, frame = toy().dataset.info.encoding, toy_frames()[1][:3]
    expected = frame[encoding.features].to_numpy()
    for row in (
        frame.iloc[0, ::-1],
        frame[encoding.features[::-1]].iloc[0],
        pd.Series(expected[0]),
    ):
        np.testing.assert_array_equal(as_features(row, encoding, RUNTIME), expected[:1])
    with pytest.raises(TggError, match='there is no column "f3"'):
        as_features(frame[encoding.features].iloc[0].rename({"f3": "x"}), encoding, RUNTIME)
    nullable = frame.convert_dtypes().assign(f0=pd.array([True, False, True]))
    assert as_features(nullable, encoding, RUNTIME)[:, 0].tolist() == [1, 0, 1]
    assert as_features([], encoding, RUNTIME).shape == (0, 24)

    frame = frame.assign(f2=[0, -3.4e38, 0])
    frame.to_csv(tmp_path / "rows.csv")
    for rows in (frame, frame[encoding.features].to_numpy(), tmp_path / "rows.csv"):
        with pytest.raises(TggError, match=r'(row 2|line 3): column "f2" is -3\.4e\+38'):
            as_features(rows, encoding, RUNTIME)


def test_codes_with_rows_in_every_class_still_ask_for_descriptions(settings, tmp_path, caplog):
    samples = toy_frames(split=False)[1].replace("kind ", "n015", regex=True)
    samples.to_csv(tmp_path / "samples.csv", index=False)
    load_custom(tmp_path, settings, draw_split=False)
    assert "codes" not in caplog.text
    (tmp_path / "classes.csv").write_text("\n".join(["name", *samples["label"].unique()]))
    load_custom(tmp_path, settings, draw_split=False)
    assert "look like codes. Add a description" in caplog.text


@pytest.mark.parametrize("layout", ["{split}", "{split}/red", "images/{split}/red", "red/{split}"])
def test_a_folders_splits_are_read_where_it_need_have_no_labels(layout, tmp_path):
    touch(tmp_path, *(f"{layout.format(split=split)}/0.png" for split in ("test", "train")))
    (batch,) = sample_batches(tmp_path, labels="optional")
    assert batch.splits == ["test", "train"]
    (batch,) = sample_batches(touch(tmp_path, "loose.png"), labels="optional")
    assert len(batch) == 3
