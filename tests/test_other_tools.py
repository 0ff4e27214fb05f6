"""What labelling tools, data hubs and spreadsheets write, and what they make of our files."""

import codecs
import json
import subprocess
from base64 import b64encode
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.made_up import QUICK
from tests.programs import libreoffice
from tgg.core.base.reading import PLAIN
from tgg.read.samples.inputs import sample_batches
from tgg.read.sources.custom import survey_folder

ROWS = [("red otter", "warm"), ("blue otter", "cool"), ("red zebra", "warm"), ("blue", "cool")]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, records):
    if name.endswith(".json"):
        Path(name).write_text(json.dumps(records, indent=1))
    elif name.endswith(".jsonl"):
        Path(name).write_text("\n".join(map(json.dumps, records)))
    elif name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(records), name)
    else:
        pd.DataFrame(records).to_csv(name, index=False)
    return Path(name)


def read(path, **columns):
    """Each labelled row's item and names, and the items of the pile."""
    found = survey_folder(Path(path), PLAIN.told(columns, None))
    names = [found.names[label] for label in found.labels]
    if found.marks is not None:
        names = [
            ";".join(n for n, m in zip(found.names, row, strict=True) if m) for row in found.marks
        ]
    return list(zip(found.samples.items, names, strict=True)), found.pile.items


def choice(*names, question="topic", **more):
    return {"id": 7, "result": [{"from_name": question, "value": {"choices": names}}], **more}


def studio(key, item, name):
    guess = choice("guessed")
    answers = [choice(name, prediction=guess), choice("wrong", was_cancelled=True)]
    data = {key: item, "label": "imported"}
    return {"data": data, "annotations": answers if name else [], "predictions": [guess]}


def argilla(key, item, name):
    said = {"label": [{"value": name, "user_id": "u"}]} if name else {}
    return {
        "fields": {key: item},
        "responses": said,
        "suggestions": {"label": {"value": "guessed"}},
    }


def argilla_flat(key, item, name):
    said = {"label.responses": [name, "wrong"], "label.responses.status": ["submitted", "draft"]}
    return {key: item, "label.suggestion": "guessed"} | (said if name else dict.fromkeys(said))


def studio_flat(key, item, name):
    return {key: item, "choice": name, "annotator": 1, "lead_time": 2.5}


def doccano(key, item, name):
    return {key.replace("image", "filename"): item, "label": [name] * bool(name), "Comments": []}


def prodigy(key, item, name):
    return {key: item, "label": name or "wrong", "answer": "accept" if name else "reject"}


def prodigy_choice(key, item, name):
    return {key: item, "accept": [name or "wrong"], "answer": "accept" if name else "ignore"}


TOOLS = [
    (studio, "a.json"),
    (studio_flat, "a.json"),
    (studio_flat, "a.csv"),
    (argilla, "a.json"),
    (argilla_flat, "a.parquet"),
    (argilla_flat, "a.csv"),
    (doccano, "a.jsonl"),
    (prodigy, "a.jsonl"),
    (prodigy_choice, "a.jsonl"),
]


@pytest.mark.parametrize(("tool", "name"), TOOLS)
def test_only_what_people_answered_is_a_label(tool, name):
    path = saved(name, [tool("text", *row) for row in [*ROWS, ("green", "")]])
    assert read(path) == (ROWS, ["green"])


@pytest.mark.parametrize(("tool", "name"), TOOLS)
def test_photos_are_found_by_a_tools_address_or_lie_in_the_file(tool, name):
    Path("media").mkdir()
    photos = [Path("media", f"p {at}.png") for at in range(4)]
    for photo, image in zip(photos, tiny.noise(4), strict=True):
        image.save(photo)
    held = "data:image/png;base64," + b64encode(photos[3].read_bytes()).decode()
    cells = ["/data/upload/1/0a1b2c3d-p%200.png", "/data/local-files/?d=media/p 1.png", "p 2.png"]
    names = [label for _, label in ROWS]
    path = saved(name, [tool("image", *row) for row in zip([*cells, held], names, strict=True)])
    assert read(path)[0] == list(zip([*photos[:3], photos[3].read_bytes()], names, strict=True))


def test_several_people_and_several_questions(caplog):
    votes = {"a": ["x", "x", "y"], "b": ["x", "y"], "c": ["y"]}
    tasks = [{"data": {"body": t}, "annotations": list(map(choice, v))} for t, v in votes.items()]
    assert read(saved("a.json", tasks), text="body") == ([("a", "x"), ("c", "y")], ["b"])
    assert "in 1 row, people disagree" in caplog.text
    for task in tasks:
        task["annotations"].append(choice("p", "q", question="tags"))
    with pytest.raises(tgg.TggError, match='answers to "topic", "tags"'):
        read(saved("a.json", tasks), text="body")
    assert read("a.json", text="body", labels="tags")[0][0] == ("a", "p;q")


def test_refusals_are_counted_and_other_answers_are_no_verdicts(caplog):
    read(saved("a.jsonl", [prodigy("text", *row) for row in [*ROWS, ("a", ""), ("b", "")]]))
    assert 'in 2 rows, the answer is "reject"' in caplog.text
    quiz = [{"text": t, "label": n, "answer": "reject" if n == "cool" else "42"} for t, n in ROWS]
    assert read(saved("a.csv", quiz)) == (ROWS, [])


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([[1, 0, 0], [0, 1, 1], [0, 0, 0]], ["0", "1;2", ""]),
        (["[1. 0.]", "[0. 1.]", "[1. 1.]"], ["0", "1", "0;1"]),
        ([[0], [1], [0, 1]], ["0", "1", "0;1"]),
        (["a#b", "C#.NET", "a"], ["a;b", "C#.NET", "a"]),
    ],
)
def test_lists_with_a_place_for_each_label_and_names_joined_by_a_hash(cells, names):
    path = saved("a.jsonl", [{"text": f"t{at}", "labels": c} for at, c in enumerate(cells)])
    assert [name for _, name in read(path)[0]] == names


def test_places_take_the_names_of_a_table_of_classes():
    saved("samples.jsonl", [{"text": t, "label": [n == "warm", n == "cool"]} for t, n in ROWS])
    Path("samples.jsonl").write_text(
        Path("samples.jsonl").read_text().replace("true", "1").replace("false", "0")
    )
    Path("classes.csv").write_text("name\nwarm\ncool\n")
    assert read(".")[0] == ROWS


@pytest.mark.parametrize(
    ("labels", "splits", "is_class"),
    [
        ("0 1 -1", "train train test", False),
        ("0 2 -1", "", False),
        ("a b -1.0", "", False),
        ("1 1 -1", "", True),
        ("0 1 -1", "", True),
        ("2 -2 -1", "", True),
    ],
)
def test_minus_one_is_a_class_only_on_a_scale(labels, splits, is_class):
    table = {"text": list("abc"), "label": labels.split()}
    path = saved("a.csv", table | ({"split": splits.split()} if splits else {}))
    assert read(path)[1] == ([] if is_class else ["c"])


def test_repeated_columns_matter_only_where_they_are_used():
    Path("a.csv").write_text("Summary,Note,Note,Type,Tag,Tag\nred,,x,a,p,q\nblue,y,,b,p,\n")
    assert read("a.csv", text="Summary", label="Type")[0] == [("red", "a"), ("blue", "b")]
    assert read("a.csv", text="Summary", labels="Tag")[0] == [("red", "p;q"), ("blue", "p")]
    with pytest.raises(tgg.TggError, match='two columns called "Note"'):
        read("a.csv", text="Note", label="Type")


def test_ids_find_their_photos_where_only_one_fits():
    for name in ("train/1.png", "train/2.jpg", "test/3.png"):
        Path(name).parent.mkdir(exist_ok=True)
        tiny.noise(1)[0].save(name)
    saved("labels.csv", {"id": [1, 2], "label": ["a", "b"]})
    assert read(".")[0] == [(Path("train/1.png"), "a"), (Path("train/2.jpg"), "b")]
    elsewhere = saved("other.csv", {"path": ["cats/1.png", "train/2"]})
    assert next(iter(sample_batches(elsewhere))).items == [Path("cats/1.png"), Path("train/2.jpg")]
    features = saved("other.csv", {"id": [1, 2], "size": [3, 4]})
    assert next(iter(sample_batches(features))).kind == "features"
    tiny.noise(1)[0].save("test/1.png")
    with pytest.raises(tgg.TggError, match=r'"1" fits "test/1.png", "train/1.png"'):
        read(".")
    assert read(Path("labels.csv").rename("train.csv"))[0][0] == (Path("train/1.png"), "a")


def test_photos_inside_parquet_are_learned_scored_and_shown(tmp_path):
    photos = sorted((tiny.write_photos(tmp_path / "photos") / "images").rglob("*.png"))
    rows = [
        {"image": {"bytes": p.read_bytes(), "path": p.name}, "label": p.parts[-3]} for p in photos
    ]
    model = tgg.fit(saved("a.parquet", rows[::2]), params=QUICK | tiny.write_encoders(tmp_path))
    answers = model.predict_frame(saved("b.parquet", rows[1::2]))
    assert answers["id"].tolist() == [photo.name for photo in photos[1::2]]
    assert answers["prediction"].tolist() == model.predict(photos[1::2]).tolist()
    model.score(saved("c.parquet", [r | {"label": "red"} for r in rows[1::2]]), output="score")
    assert "data:image/jpeg" in Path("score/report.html").read_text()
    with pytest.raises(tgg.TggError, match="its photos are inside it"):
        model.next("b.parquet")


TEXTS = ["café crème, red", "=red", "blue\r\nline", "007", "蓝色 blue", 'a "red" one', "red\ufffe"]


@pytest.fixture
def model(tmp_path):
    rows = [{"text": text, "label": {"warm": "red", "cool": "kühl"}[name]} for text, name in ROWS]
    saved("rows.jsonl", [{"id": f"r{at}", "text": text} for at, text in enumerate(TEXTS)])
    return tgg.fit(saved("a.csv", rows), "model", params=QUICK | tiny.write_encoders(tmp_path))


def texts_in(path):
    return [text for batch in sample_batches(Path(path)) for text in batch.items]


def test_a_byte_order_mark_is_only_in_files_that_need_one(model, capsys):
    command("predict model rows.jsonl --keep")
    assert capsys.readouterr().out.count("\ufeff") == 0
    model.predict_file("rows.jsonl", "accents.csv", keep=True)
    model.predict_file("rows.jsonl", "plain.csv", classes="red")
    assert Path("accents.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"id,")
    assert Path("plain.csv").read_bytes().startswith(b"id,")
    model.predict_file("rows.jsonl", "book.xlsx", keep=True)
    assert texts_in("book.xlsx") == [*TEXTS[:-1], "red\\ufffe"]


@pytest.mark.skipif(not libreoffice(), reason="there is no LibreOffice")
def test_answers_and_labels_come_back_from_a_spreadsheet(model, tmp_path):
    def converted(kind, *names):
        line = [
            libreoffice(),
            f"-env:UserInstallation={(tmp_path / 'user').as_uri()}",
            "--headless",
        ]
        subprocess.run([*line, "--convert-to", kind, "--outdir", "back", *names], check=True)

    model.predict_file("rows.jsonl", "answers.xlsx", keep=True)
    labelling = tgg.Labelling("model", "rows.jsonl", "labels.csv")
    keys = [row.key for group in labelling.next_round() for row in group.rows]
    labelling.answer(dict.fromkeys(keys, "kühl"))
    converted("xlsx", "answers.xlsx")
    converted("xlsx", "--infilter=CSV:44,34,76", "labels.csv")  # With no window, it must be told.
    back = pd.read_excel("back/answers.xlsx")
    assert back["prediction"].tolist() == model.predict("rows.jsonl").tolist()
    assert texts_in("back/answers.xlsx") == [t.replace("\r", "") for t in texts_in("answers.xlsx")]
    converted("csv:Text - txt - csv (StarCalc):44,34,76", "back/labels.xlsx")
    before = pd.read_csv("labels.csv", dtype=str)
    after = pd.read_csv(Path("back/labels.csv").replace("labels.csv"), dtype=str)
    assert set(after["label"]) == {"kühl"} and after["tgg_stamp"].equals(before["tgg_stamp"])
    assert {TEXTS[0], TEXTS[1], TEXTS[4], TEXTS[5]} <= set(texts_in("labels.csv"))
    assert tgg.Labelling("model", "rows.jsonl", "labels.csv").answers() == labelling.answers()
    assert len(keys) == len(TEXTS)
