"""Whole texts: long ones, HTML, a shared notice, several columns, and the texts' own words."""

import csv
import io
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import tgg
from tests import tiny_encoders as tiny
from tests.commands import as_flags, command
from tests.made_up import QUICK
from tgg.core.base.errors import TggError
from tgg.core.base.settings import FetchSettings
from tgg.encoders import prose
from tgg.encoders.encoders import Runtime, encode_texts
from tgg.encoders.languages import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, with_text_encoder
from tgg.heads.classifier.terms.words import MARGIN_IN_COSINES, STRENGTH, Words

NOTICE = "".join(
    f"This zebra notice {at} is for the otter alone and nobody else. " for at in range(60)
)
CODES = {"zebra": "xk4471", "otter": "qz9920", "zebra otter": "订单退款"}


@pytest.fixture(scope="module")
def params(tmp_path_factory):
    return QUICK | tiny.write_encoders(tmp_path_factory.mktemp("encoders"))


def tickets(count=90, seed=0):
    """The encoder knows none of the codes, which alone tell the classes apart."""
    random, labels = np.random.default_rng(seed), np.resize(list(CODES), count)
    texts = [
        f"{' '.join(random.choice(tiny.COLOURS, 4))} {CODES[label]} {'q ' * 3 * (label != 'hose')}"
        f"secret{seed}n{at}"
        for at, label in enumerate(labels)
    ]
    return pd.DataFrame({"text": texts, "label": labels})


def fitted(rows, folder, params, **options):
    rows.to_csv(folder / "rows.csv", index=False)
    return tgg.fit(folder / "rows.csv", params=params, **options)


@given(st.text("ab .\n。", max_size=300), st.integers(1, 40))
def test_pieces_hold_the_whole_text_and_each_fits(text, most):
    found, sizes, is_cut = prose.pieces(text, len, most)
    assert "".join("".join(found).split()) == "".join(text.split()) and not is_cut
    assert len(found) == len(sizes) and max(map(len, found)) <= most and min(sizes) > 0


def test_a_long_text_is_the_mean_of_its_pieces_up_to_the_limit(params, caplog, monkeypatch):
    encoding = tiny.for_texts(params["fetch.text_encoder"])
    first, second = "red " * 499 + "red.", "blue " * 99 + "blue."
    parts = encode_texts([first, second, f"{first} {second}"], encoding, Runtime("cpu"))[:, :16]
    mean = 501 * parts[0] + 101 * parts[1]
    assert parts[2] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-5)
    assert "reads only" not in caplog.text
    monkeypatch.setattr(prose, "MOST_TOKENS_READ", 600)
    (cut,) = encode_texts([f"{first} {second} "], encoding, Runtime("cpu"))[:, :16]
    assert cut == pytest.approx(parts[0], abs=1e-5) and "first 600 tokens" in caplog.text


def test_a_stored_model_reads_the_start_of_a_text_as_it_did(params):
    encoding = tiny.for_texts(params["fetch.text_encoder"], words=False)
    old = encoding.model_copy(
        update={"text_pin": encoding.text_pin.model_copy(update={"whole": False})}
    )
    texts = [f"{NOTICE} red", f"{NOTICE} blue"]
    assert np.ptp(encode_texts(texts, old, Runtime("cpu")), axis=0).max() < 1e-6
    assert np.ptp(encode_texts(texts, encoding, Runtime("cpu")), axis=0).max() > 1e-4


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "<html><style>p {color: red}</style><P>Caf&eacute; <b>o</b>pen</P><p>now</p>",
            "Café open\nnow",
        ),
        ("one<br>two <script>alert(1)</script><!-- three -->", "one\ntwo"),
        ("<div><![if !vml]>a<![endif]>b</div>", "ab"),
        (
            "write to <ann@example.org> if a <b and c> d",
            "write to <ann@example.org> if a <b and c> d",
        ),
        ("<div></div>", "<div></div>"),
    ],
)
def test_html_is_read_as_a_browser_shows_it(text, shown):
    assert prose.without_markup(text) == shown


@pytest.mark.parametrize("way", ["fit", "pile", "fit with a pile", "examples"])
def test_a_notice_that_every_text_shares_is_not_read(way, params, tmp_path):
    plain = pd.DataFrame(
        {"text": ["red", "red otter", "blue", "blue zebra"], "label": ["red"] * 2 + ["blue"] * 2}
    )
    rows = plain.assign(text=NOTICE + plain["text"])
    model = tgg.fit(classes=["red", "blue"], text=True, params=params)
    expected = model._features(list(plain["text"]))
    model = {
        "fit": lambda: fitted(rows, tmp_path, params),
        "pile": lambda: model.add_unlabelled(rows),
        "fit with a pile": lambda: tgg.fit(classes=["red", "blue"], params=params, unlabelled=rows),
        "examples": lambda: model.add_classes(examples=rows),
    }[way]()
    model.save(tmp_path / "model")
    assert tgg.load(tmp_path / "model")._features(rows) == pytest.approx(expected, abs=1e-6)
    evidence = model._classifier.evidence
    held = evidence.kept.joined(evidence.pile).features[:, :16]
    assert np.sort(held, axis=0) == pytest.approx(np.sort(expected[:, :16], axis=0), abs=1e-6)


def test_a_sentence_of_one_class_or_of_the_test_rows_is_no_notice(params, tmp_path):
    rows = tickets(30)
    rows.loc[rows["label"] != "zebra otter", "text"] += ". " + NOTICE[:300]
    assert fitted(rows, tmp_path, params)._classifier.encoding.notice == ()
    rows = tickets(90).assign(split=["train"] * 6 + ["test"] * 84)
    rows.loc[6:, "text"] += ". " + NOTICE[:300]
    assert fitted(rows, tmp_path, params)._classifier.encoding.notice == ()


def test_several_text_columns_are_one_text_and_are_remembered(params, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(
        {
            "Subject": ["red", "", "blue"],
            "Body": ["otter", "red", ""],
            "label": ["red", "red", "blue"],
        }
    )
    rows.to_csv("rows.csv", index=False)
    command("fit rows.csv --text-column Subject --text-column Body -o model", *as_flags(params))
    model = tgg.load("model")
    expected = model.predict_proba(["red\notter", "red", "blue"])
    assert model.predict_proba(Path("rows.csv")) == pytest.approx(expected)
    with pytest.raises(TggError, match='no column "Body"'):
        model.predict(rows[["Subject"]])
    with pytest.raises(TggError, match="--label-column takes one column"):
        tgg.fit("rows.csv", columns={"label": ["Subject", "Body"]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Top-up, TOP XK4471!", ["top", "up", "xk4471", "top x2", "xk447-"]),
        ("订单退款ok", ["订单", "单退", "退款", "ok"]),
        ("คืนเงิน", ["คื", "ืน", "นเ", "เง", "งิ", "ิน"]),
        ("हिंदी भाषा", ["हिंदी", "भाषा", "हिंदी-"]),
    ],
)
def test_words_are_found_with_or_without_spaces(text, expected):
    assert prose.words(text) == expected


def test_the_term_is_a_linear_svm_on_tf_idf(params, tmp_path):
    rows, new = tickets(), tickets(12, 1)
    model = fitted(rows, tmp_path, params)
    counter = TfidfVectorizer(analyzer=prose.words, min_df=2)
    svm = LinearSVC(C=STRENGTH, class_weight="balanced", fit_intercept=False)
    svm.fit(counter.fit_transform(rows["text"]), rows["label"])
    found = Words.fit(model._classifier.evidence).alone(model._features(new)) / MARGIN_IN_COSINES
    assert found == pytest.approx(svm.decision_function(counter.transform(new["text"])), abs=0.02)


def test_words_tell_apart_what_the_encoder_cannot_and_are_explained(params, tmp_path, capsys):
    rows, new = tickets(), tickets(60, 1)
    without = fitted(rows, tmp_path, params | {"fetch.words": False})
    assert "holds words" not in capsys.readouterr().out
    model = fitted(rows, tmp_path, params)
    assert "holds words of its texts" in capsys.readouterr().out
    assert (without.predict(new) == new["label"]).mean() < 0.8
    assert (model.predict(new) == new["label"]).mean() > 0.97
    (found,) = model.explain(new[:1])
    assert found.words[0][0] == "xk4471" and found.words[0][1] > 1 and "xk4471" in str(found)


def test_no_word_that_only_one_row_has_is_stored(params, tmp_path):
    rows = tickets()
    model = fitted(rows[:60], tmp_path, params, unlabelled=rows[60:80])
    model.add_classes(examples=rows[80:]).save(tmp_path / "model")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir())

    def is_stored(word):
        number = np.float32(prose.word_number(word) * prose.WORD_STEP)
        return word.encode() in stored or number.tobytes() in stored

    assert is_stored("xk4471") and not any(is_stored(f"secret0n{at}") for at in range(90))


def test_an_export_reads_texts_as_the_model_does(params, tmp_path):
    rows, new = tickets(240), tickets(6, 1)
    rows["text"] = NOTICE + rows["text"]
    new["text"] = [
        NOTICE + new["text"][0],
        f"<p>{new['text'][1]}</p><style>x</style>",
        "red. " * 700,
        *new["text"][3:],
    ]
    new.to_csv(tmp_path / "new.csv", index=False)
    model = fitted(rows[:90], tmp_path, params, unlabelled=rows[90:])
    assert "words" in model._classifier.terms
    assert "It holds words that several training texts share." in model.export(tmp_path / "out")
    given = [sys.executable, tmp_path / "out/predict.py", tmp_path / "new.csv"]
    _, *lines = csv.reader(io.StringIO(subprocess.check_output(given, text=True)))
    expected = model.predict_frame(new)
    assert [line[1] for line in lines] == list(expected["prediction"])
    assert [float(line[2]) for line in lines] == pytest.approx(expected["probability"], abs=1e-3)


ENGLISH = ["Where is my new card?", "I would like to close my account", "The payment was refused"]
GERMAN = ["Wo bleibt meine neue Karte?", "Ich möchte mein Konto schließen"]


@pytest.mark.parametrize(
    ("names", "texts", "expected"),
    [
        (["card", "account"], ENGLISH, ENGLISH_ENCODER),
        (["card", "account"], ENGLISH + GERMAN[:1], MULTILINGUAL_ENCODER),
        (["card", "account"], ["บัตรของฉันอยู่ที่ไหน"], MULTILINGUAL_ENCODER),
        (["card", "account"], [], MULTILINGUAL_ENCODER),
        (["Kartenzustellung", "Kontoschließung"], ENGLISH, MULTILINGUAL_ENCODER),
        (["lemon", "lime"], None, ENGLISH_ENCODER),
    ],
)
def test_auto_takes_the_english_encoder_only_for_english(names, texts, expected):
    assert with_text_encoder(FetchSettings(), names, texts).text_encoder == expected
    assert (
        with_text_encoder(FetchSettings(text_encoder="mine"), names, texts).text_encoder == "mine"
    )


@pytest.mark.parametrize(
    ("pile", "test", "expected"),
    [(ENGLISH, GERMAN, ENGLISH_ENCODER), (GERMAN, ENGLISH, MULTILINGUAL_ENCODER)],
)
def test_the_pile_has_a_say_in_the_language_and_test_rows_have_none(pile, test, expected, tmp_path):
    rows = pd.DataFrame({"text": ENGLISH[:2] + test[-2:], "label": ["card", "account"] * 2})
    rows.assign(split=["train", "train", "test", "test"]).to_csv(tmp_path / "s.csv", index=False)
    with (
        patch("tgg.encoders.encoders.pinned", side_effect=KeyError) as asked,
        pytest.raises(KeyError),
    ):
        tgg.fit(tmp_path / "s.csv", unlabelled=pile)
    assert asked.call_args.args == ("text", expected)
