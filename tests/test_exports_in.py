"""People's exports, read as they are."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tgg
from tests import tiny_encoders as tiny
from tests.commands import as_flags, command
from tgg.core.base.reading import PLAIN
from tgg.core.data.rows import as_cell
from tgg.encoders.images import decode
from tgg.read.samples.inputs import sample_batches
from tgg.read.samples.labels import names_in
from tgg.read.samples.samples import class_finder
from tgg.read.sources.custom import survey_folder

NAMES = ["red", "green", "blue"]
ROWS = [(f"{name} {word}", name) for name in NAMES for word in tiny.COLOURS[3:8]]
EXPORT = pd.DataFrame(
    [(f"T-{at}", "Ann", text, name, at % 3) for at, (text, name) in enumerate(ROWS)],
    columns=["Ticket", "Agent", "Message", "Topic", "Priority"],
)
NAMED = "--text-column message --label-column Topic --id-column Ticket"


@pytest.fixture(scope="module")
def params(tmp_path_factory):
    return tiny.write_encoders(tmp_path_factory.mktemp("encoders"))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def export_model(params, here):
    EXPORT.to_csv("export.csv", index=False)
    command(f"fit export.csv -o model {NAMED}", *as_flags(params))


def written(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)


def texts_in(path, reading=PLAIN):
    return [text for batch in sample_batches(path, reading=reading) for text in batch.items]


def classes_of(labels):
    pd.DataFrame({"text": [f"t{at}" for at in range(len(labels))], "label": labels}).to_csv("t.csv")
    return survey_folder(Path("t.csv")).names


def test_the_model_remembers_its_columns_in_every_command(export_model, capsys):
    command("predict model export.csv -o out.csv")
    assert pd.read_csv("out.csv")["id"].tolist() == EXPORT["Ticket"].tolist()
    model = tgg.load("model")
    assert list(model.predict(EXPORT)) == list(model.predict(EXPORT["Message"].tolist()))
    assert model.score("export.csv").figures["rows"] == model.score(EXPORT).figures["rows"] == 15
    written("more.csv", "Body;Topic\nzebra otter;zebra\nred zebra;red\n")
    capsys.readouterr()
    command("add model --examples more.csv --text-column Body -o model")
    assert 'Read 2 labelled texts.\nCreated 1 class: "zebra".' in capsys.readouterr().out
    assert len(tgg.load("model").predict("more.csv")) == 2
    assert len(tgg.load("model").predict("export.csv")) == 15
    written("pile.csv", "Ticket,Message\nT-90,otter\nT-91,otter black\n")
    assert set(tgg.load("model").next("pile.csv", 2)["id"]) == {"T-90", "T-91"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", '"Ticket", "Agent", "Message", "Topic", "Priority".*--text-column.*--label-column'),
        ("--label-column Topic", 'Its columns are "Ticket", "Agent", "Message".*--text-column'),
        ("--text-column Message", 'no column "label". Its columns are .*"Topic".*--label-column'),
        (f"{NAMED} --id-column Tikcet", 'no column "Tikcet".*--id-column.*Did you mean "Ticket"'),
        (f"{NAMED} --encoding ebcdix", 'there is no encoding "ebcdix"'),
    ],
)
def test_where_a_column_is_unclear_the_message_lists_them_and_gives_the_flag(flags, message):
    EXPORT.to_csv("export.csv", index=False)
    with pytest.raises(SystemExit, match=message):
        command(f"fit export.csv -o model {flags}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.tsv"])
def test_another_encoding_is_read_once_it_is_named(name, encoding):
    path = written(name, "text\ncafé €\nnaïve\n", encoding)
    with pytest.raises(tgg.TggError, match=r"not UTF-8.*--encoding"):
        texts_in(path)
    assert texts_in(path, PLAIN.told({}, encoding)) == ["café €", "naïve"]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("t.tsv", 'text\tid\n"Help\t1\nmid\t2\n27"\t3\n', ['"Help', "mid", '27"']),
        ("t.tsv", 'id\ttext\n1\t"a" b\n2\t"c\n', ['"a" b', '"c']),
        ("t.tsv", 'id\ttext\n1\t"a ""b""\nc"\n2\td\n', ['a "b"\nc', "d"]),
        ("t.csv", 'text\nOne, two; three\n"Four, five"\n', ["One, two; three", "Four, five"]),
        (
            "t.txt",
            "ScoreContext, text, or write\nagain\n",
            ["ScoreContext, text, or write", "again"],
        ),
        ("t.csv", 'text\na\n""\n\nb\n', ["a", "", "b"]),
        ("t.jsonl", '{"text": null}\n{"text": "a"}\n', ["", "a"]),
        ("t.txt", "id,text\n1,a\n", ["a"]),
        ("t.jsonl", '{"text": "2024-01-02"}\n\n{"x": [], "text": 5}\n', ["2024-01-02", "5"]),
    ],
)
def test_each_row_is_read_whole(name, content, texts):
    assert texts_in(written(name, content)) == texts


@given(st.lists(st.text('ab", ;', min_size=1).map("x{}x".format), min_size=1), st.booleans())
def test_no_quotation_mark_merges_rows_of_a_tab_separated_file(tmp_path_factory, texts, quoted):
    path = tmp_path_factory.mktemp("tsv") / "t.tsv"
    if quoted:
        texts = [f"{text}\nmore" for text in texts]
        pd.DataFrame({"text": texts}).to_csv(path, sep="\t", index_label="id")
    else:
        texts = [f'"{text}' if at % 2 else f'{text}"' for at, text in enumerate(texts, 1)]
        written(path, "id\ttext\n" + "".join(f"{at}\t{text}\n" for at, text in enumerate(texts)))
    assert texts_in(path) == texts


def test_rows_that_quotation_marks_may_have_merged_are_named(caplog):
    assert len(texts_in(written("t.csv", 'text,id\n"Help,1\nmid,2\n27",3\n'))) == 1
    assert "join lines 2 to 4 into one row" in caplog.text


def test_a_folder_of_texts_is_a_source_and_an_input(params):
    for at, (text, name) in enumerate(ROWS):
        written(f"mail/{name}/{at}.txt", text + "\n")
    written("mail/README.txt", "Not a sample")
    model = tgg.fit("mail", params=params)
    assert (model.takes, sorted(model.classes_)) == ("texts", sorted(NAMES))
    answers = model.predict_frame(Path("mail/red"))
    assert answers["id"].tolist() == [f"{at}.txt" for at in range(5)]
    assert list(answers["prediction"]) == list(model.predict([text for text, _ in ROWS[:5]]))


def test_a_blank_text_gets_no_answer_and_changes_no_other(export_model, caplog):
    model = tgg.load("model")
    for together in (False, True):
        shares = model.predict_proba(["red", " ", None, "blue"], together=together)
        assert np.isnan(shares[1:3]).all()
        assert np.allclose(shares[[0, 3]], model.predict_proba(["red", "blue"], together=together))
    assert list(model.predict(["", "red"], unknown=-1.0)) == [None, model.predict("red")[0]]
    assert model.explain([""])[0].nearest == []
    written("t.csv", "id,text\n1,\n2,red\n2,\n")
    for name in ("out.csv", "out.parquet"):
        caplog.clear()
        counts = model.predict_file("t.csv", name, review_below=0)
        table = pd.read_csv(name) if name == "out.csv" else pd.read_parquet(name)
        assert table["review"].tolist() == table["prediction"].isna().tolist() == [1, 0, 1]
        assert (counts["rows"], counts["blank"]) == (3, 2)
        assert "t.csv, line 2: the text is blank, as are 1 more" in caplog.text
        assert 'line 4: id "2" is repeated' in caplog.text


def test_blank_texts_and_repeated_ids_do_not_stop_a_fit(params, caplog):
    frame = pd.DataFrame([*ROWS, ("", "red")], columns=["text", "label"]).assign(id=7)
    frame.to_csv("t.csv", index=False)
    assert len(set(tgg.fit("t.csv", params=params)._classifier.evidence.kept.ids)) == 15
    assert "line 17: the text is blank. 1 row is left out" in caplog.text
    assert "repeats in all: 15" in caplog.text
    estimator = tgg.TGGClassifier(params=params).fit(frame["text"], frame["label"])
    assert estimator.predict(["red", ""])[1] is None


@pytest.mark.parametrize(
    "odd",
    [
        '["red"]',
        "{red}",
        "['red']",
        "('red',)",
        '{"choices": ["red"]}',
        "\uff52\uff45\uff44",
        "red\u200b",
    ],
)
def test_another_spelling_is_the_known_class(odd):
    assert len(classes_of(["red", "blue", odd])) == 2


@pytest.mark.parametrize("blank", ["N/A", "nan", "null", "?", "-", "NA", "Unlabeled", "[]"])
def test_no_label_makes_no_class(blank):
    assert classes_of(["red", "blue", blank]) == ["blue", "red"]


@pytest.mark.parametrize(
    "labels", [["+", "-"], ["EU", "NA"], ["C", "C#"], ["a|b", "a|c"], ["ray", "tench, Tinca"]]
)
def test_odd_names_stay_classes(labels):
    assert classes_of(labels) == sorted(labels)


@pytest.mark.parametrize(
    "joined", ["red;blue", "red#blue", "red|blue", "red, blue", '["red", "blue"]', "['a' 'b']"]
)
def test_several_names_in_one_label_point_to_a_labels_column(joined):
    with pytest.raises(tgg.TggError, match=r'line 4: .* holds several.* called "labels"'):
        classes_of(["red", "blue", joined])


def test_a_listed_name_is_a_class_whatever_it_looks_like():
    names = ["red", "blue", "red;blue", "N/A", '["x"]']
    written("s/classes.csv", pd.DataFrame({"name": names}).to_csv(index=False))
    written("s/samples.csv", pd.DataFrame({"text": list("abcde"), "label": names}).to_csv())
    assert survey_folder(Path("s")).labels.tolist() == list(range(5))


@given(st.lists(st.text("ab;[]'\"\\é,", min_size=1).map("x{}".format), unique=True))
def test_names_come_back_from_a_cell(names):
    assert names_in(as_cell(names), class_finder([])) == names


def test_our_own_answers_come_back_as_the_known_classes(params):
    model = tgg.fit(classes=["=1+1 red", "blue"], text=True, params=params)
    model.predict_file(written("t.csv", "text\n=1+1 red\nblue\n"), "out.csv", keep=True)
    assert "'=1+1" in Path("out.csv").read_text()
    model.save("model")
    command("add model --examples out.csv --label-column prediction -o model")
    assert list(tgg.load("model").classes_) == ["=1+1 red", "blue"]


@pytest.mark.parametrize(
    "names", ["otter,zebra", "otter, zebra", "'otter;zebra'", "export.csv", "red#blue"]
)
def test_an_argument_makes_no_class_by_accident(export_model, names):
    with pytest.raises(SystemExit, match=r"several names|is a path"):
        command(f"add model {names} -o model")
    assert len(tgg.load("model").classes_) == 3


def test_hugging_faces_numbers_become_their_names_unless_the_classes_are_numbers():
    features = {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}
    is_writable = int(pa.__version__.partition(".")[0]) >= 21  # Earlier ones cannot write views.
    kind = pa.string_view() if is_writable else pa.string()
    table = pa.table({"text": pa.array(list("abc"), kind), "label": [1, 0, -1]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    Path("s").mkdir()
    pq.write_table(table.replace_schema_metadata(metadata), "s/samples.parquet")
    found = survey_folder(Path("s"))
    assert (found.names, found.labels.tolist(), len(found.pile)) == (["neg", "pos"], [1, 0], 1)
    path = written("t.csv", "text,label,label_text\na,0,neg\nb,1,pos\n")
    assert survey_folder(path).names == ["neg", "pos"]
    written("s/classes.csv", "name\n1\n0\n")
    assert survey_folder(Path("s")).labels.tolist() == [0, 1]


@pytest.mark.parametrize("top", [0.01, 1, 1.02, 3, 20, 255])
def test_a_picture_of_floats_is_never_black(top):
    ramp = np.linspace(0, top, 64 * 64, dtype=np.float32).reshape(64, 64)
    shown = np.asarray(decode(Image.fromarray(ramp)).image)[..., 0]
    assert shown.max() > 150 and np.abs(shown - shown.max() * ramp / top).max() < 7


def test_a_project_takes_the_same_columns(export_model):
    command(f"init project --source export.csv {NAMED}")
    assert "text_column: message" in Path("project/params.yaml").read_text().replace('"', "")


def test_a_slip_that_makes_a_class_of_one_row_is_named(caplog):
    classes_of(["card", "card", "card.", "cart", "cart"])
    assert caplog.text.count('Did you mean "card"') == caplog.text.count("Did you mean") == 1
