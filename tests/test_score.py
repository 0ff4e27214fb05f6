"""`tgg score`: its figures, its files and its page."""

import html
import json
import re
import shlex
import tracemalloc
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import softmax

import tgg
from tests.made_up import quick, toy, toy_frames, toy_model
from tests.pages import ODD_NAMES, Page
from tgg.cli import main
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import unit
from tgg.core.data.dataset import Dataset, Encoding, info_for
from tgg.core.data.rows import numbered_features, numbered_rows
from tgg.core.evidence.evidence import evidence_of
from tgg.heads.one import judging
from tgg.heads.one import scores as scoring
from tgg.heads.one.build import pipeline
from tgg.heads.storage.model_file import read_model
from tgg.model.model import Model
from tgg.read.samples.samples import Samples
from tgg.score.measures import suspects


class Axes:
    """A classifier whose answers can be foreseen: each class lies along an axis of its own."""

    unknown_below, tells_unknown, trained, recipe = 0.5, True, None, None

    def __init__(self, names, kept):
        self.names, self.counts, self.everyone = names, np.zeros(len(names)), np.arange(len(names))
        self.encoding = Encoding(features=numbered_features(kept.shape[1]))
        rows, nothing = numbered_rows(kept.argmax(axis=1), kept), np.zeros((len(names), 1))
        self.evidence = evidence_of(Dataset(info_for(self.encoding), names, nothing, rows))

    sharing_cores = nullcontext

    def probabilities(self, features, allowed):
        return softmax(8 * features[:, allowed], axis=1)

    def closeness(self, features, allowed):
        return unit(features)[:, allowed].max(axis=1)

    def trusted(self, features, confidence):
        return confidence


def rows_of(labels, width=8, noise=0.1, seed=0):
    noise = np.random.default_rng(seed).normal(0, noise, (len(labels), width))
    return (np.eye(width)[labels] + noise).astype(np.float32)


def score(names, features, labels=None, kept=None):
    width = features.shape[1] if isinstance(features, np.ndarray) else 8
    classifier = Axes(list(names), np.empty((0, width)) if kept is None else kept)
    return Model(classifier, "cpu").score(features, labels)


def table(features, labels, **more):
    return pd.DataFrame(features).add_prefix("f").assign(label=list(labels), **more)


def test_the_figures_are_those_of_the_models_answers(tmp_path):
    truth = np.repeat([0, 1, 2], [60, 20, 5])
    features, names = rows_of(truth, noise=0.6), np.array(list("abcd"))
    guesses = features[:, :4].argmax(axis=1)
    scores = score(names.tolist(), features, names[truth])
    scores.write(tmp_path)
    figures = json.loads((tmp_path / "scores.json").read_text())
    expected = 100 * np.mean([(guesses[truth == label] == label).mean() for label in range(3)])
    assert figures["accuracy"] == scores.accuracy == pytest.approx(expected, abs=1e-3)
    assert f"{expected:.1f}%" in scores.summary()
    assert figures["row_accuracy"] == pytest.approx(100 * (guesses == truth).mean(), abs=1e-3)
    confusion = pd.crosstab(names[truth], names[guesses])
    assert sum(pair["rows"] for pair in figures["confused"]) == (guesses != truth).sum()
    assert all(confusion.loc[p["label"], p["taken_for"]] == p["rows"] for p in figures["confused"])


def test_with_a_split_accuracy_is_on_test_rows_and_suspects_are_among_all():
    rows = table(rows_of([0, 1] * 6), "bb" + "ab" * 5, split=["train"] * 4 + ["test"] * 8)
    scores = score("ab", rows.assign(id=[f"r{number}" for number in range(12)]))
    assert (scores.accuracy, scores.figures["rows"]) == (100, 8)
    assert "accuracy is on its 8 test rows" in scores.summary()
    assert scores.suspects.iloc[:, :3].to_numpy().tolist() == [["r0", "b", "a"]]


def test_training_rows_are_judged_with_themselves_left_out(monkeypatch):
    def held_out(evidence, _):
        """Each row is taken for class 0, and the third cannot be judged."""
        rows = replace(evidence.kept, ids=np.arange(4)).take([3, 0, 1])
        yield SimpleNamespace(probabilities=lambda: [(rows, np.eye(2)[[0, 0, 0]])])

    monkeypatch.setattr(judging, "held_out", held_out)
    kept, new = rows_of([0, 1, 1, 1]), rows_of([0, 1], seed=1)
    scores = score("ab", np.vstack([new, kept[[3, 1, 1, 2]]]), list("abbbbb"), kept)
    assert scores.accuracy == (100 + 25) / 2
    assert "trained on 3 of the 5 rows" in scores.summary()
    assert "Not judged: 1 training row" in scores.summary()


@pytest.mark.parametrize("known", [0, 10])
def test_unknown_labels_are_listed_and_show_what_the_threshold_catches(known, tmp_path):
    features = rows_of([0] * known + [7, 7, 7, 1])
    scores = score(["lemon", "lime"], features, ["Lemon"] * known + ["brick"] * 3 + ["limes"])
    unknown = scores.figures["unknown"]
    assert [(entry["label"], entry["rows"]) for entry in unknown["labels"]] == [
        ("brick", 3),
        ("limes", 1),
    ]
    assert "catches 75.0% of unknown rows" in scores.summary()
    assert scores.accuracy == (100 if known else None)
    assert 'Did you mean "lime"?' in Page(scores.write(tmp_path))


@pytest.mark.parametrize(("names", "labels"), [("a", "a"), ("a", "aa"), ("ab", "b")])
def test_one_class_or_one_row_is_enough(names, labels, tmp_path):
    scores = score(names, rows_of([0] * len(labels)), list(labels))
    assert f"{scores.accuracy:.1f}%" in Page(scores.write(tmp_path))
    assert len(scores.suspects) == (labels == "b")


def test_names_stay_text(tmp_path):
    labels = [*ODD_NAMES[1:], ODD_NAMES[0], "<b>new"]
    scores = score(ODD_NAMES, table(rows_of(range(7)), labels, id=["=1+1", *"bcdefg"]))
    page = Page(scores.write(tmp_path))
    assert {*labels} <= {*page.texts["bdi"]}
    listed = pd.read_csv(tmp_path / "suspects.csv")
    assert "'=1+1" in set(listed["id"])
    assert "'=SUM(A1)" in set(listed["label"])


@pytest.mark.parametrize("name", ["scores.json", "suspects.csv", "mistakes.csv", "report.html"])
def test_only_earlier_scores_are_replaced(name, tmp_path):
    scores = score("ab", rows_of([0, 1]), list("ab"))
    scores.write(tmp_path)
    score("ab", rows_of([0, 1]), list("ba")).write(tmp_path)
    (tmp_path / name).write_text('{"accuracy": "mine"}')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(TggError, match=f"{name}.*--force"):
        scores.write(tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    scores.write(tmp_path, force=True)
    assert json.loads((tmp_path / "scores.json").read_text())["accuracy"] == 100


def test_the_page_is_small_whatever_the_photos_and_names(tmp_path, monkeypatch):
    random, names = np.random.default_rng(0), [f"{number} " + "<" * 500 for number in range(1_200)]
    noise = Image.fromarray(random.integers(0, 2, (144, 144, 3), np.uint8) * 255)
    noise.save(photo := tmp_path / "noise.jpg", comment=b"x" * 60_000)
    labels = np.r_[np.arange(1_200), np.repeat(np.arange(12), 5)]
    given = [names[label] for label in labels] + [f"new {at % 15}" for at in range(60)]
    features = rows_of(np.r_[(labels + 1) % 1_200, [0] * 60], 1_200, 0.01)
    batch = Samples(
        "", "photos", ["&" * 500] * len(given), [photo] * len(given), given, features=features
    )
    monkeypatch.setattr(scoring, "read_labelled", lambda *_: [batch])
    path = score(names, features).write(tmp_path)
    assert len(Page(path).images) > 250
    assert path.stat().st_size < 10_000_000


def test_memory_does_not_follow_the_features(monkeypatch):
    def batches(*_):
        for seed in range(40):
            features = rows_of([0, 1] * 250, 512, seed=seed)
            yield Samples("", "features", range(500), labels=list("ba" * 250), features=features)

    monkeypatch.setattr(scoring, "read_labelled", batches)
    monkeypatch.setattr(suspects, "MOST_SUSPECTS", 300)
    monkeypatch.setattr(suspects, "MOST_NEIGHBOURS", 300)
    tracemalloc.start()
    try:
        assert score("ab", np.empty((0, 512))).figures["rows"] == 20_000
        assert tracemalloc.get_traced_memory()[1] < 20_000 * 512 * 4 / 3
    finally:
        tracemalloc.stop()


def test_a_fitted_model_finds_changed_labels_among_its_own_rows_and_new_ones():
    dataset, test = toy().dataset, toy().test
    rows = dataset.train.joined(test)
    changed = np.random.default_rng(0).choice(len(rows), 20, replace=False)
    labels = rows.labels.copy()
    labels[changed] = (labels[changed] + 7) % len(dataset.names)
    train = replace(dataset.train, labels=labels[: len(dataset.train)])
    classifier = pipeline.fit(replace(dataset, train=train), None, quick()).classifier
    scores = Model(classifier, "cpu").score(rows.features, np.array(dataset.names)[labels])
    assert scores.figures["trained_on"] == len(train)
    assert np.isin(scores.suspects["id"][:20].astype(int) - 1, changed).sum() >= 16


def test_a_model_of_format_1_says_that_it_cannot_know_its_rows():
    saved = read_model(Path(__file__).parent / "stored/format-1/model")
    features = np.random.default_rng(0).normal(size=(3, len(saved.encoding.features)))
    scores = Model(saved, "cpu").score(features, saved.names[:3])
    assert scores.figures["rows"] == 3
    assert "kept no digest of" in scores.summary()


def test_rows_of_no_class_are_mistakes_and_are_listed_and_shown(tmp_path):
    features, labels = rows_of([0, 1] * 60), ["lemon", "Orange"] * 60
    assert score(["lemon", "Orange"], features, labels).figures["review"][1]["rows"] == 120
    labels[:40] = ["none"] * 40
    scores = score(["lemon", "Orange"], features, labels)
    assert scores.accuracy == 100
    assert [entry["threshold"] for entry in scores.figures["review"]] == [None] * 3
    page = Page(scores.write(tmp_path))
    assert "It is surest of these" in page
    assert "Did you mean" not in page
    listed = pd.read_csv(tmp_path / "mistakes.csv")
    assert listed["id"].tolist() == list(range(1, 41))
    assert set(listed["label"]) == {"none"}


def test_no_promise_rests_on_rows_that_were_fitted_piled_or_picked(tmp_path):
    train, test, model = toy().dataset.train, toy().test, toy_model()
    frame = table(test.features, model.classes_[test.labels])
    assert model.score(frame).figures["review_rows"] == len(test)
    assert model.score(frame.assign(suggested="kind 1")).figures["review_rows"] == 0
    scores = model.score(train.features, model.classes_[train.labels])
    assert [entry["threshold"] for entry in scores.figures["review"]] == [None] * 3
    assert f"No promise rests on {len(train)} rows" in scores.summary()
    assert model.add_unlabelled(frame[:100]).score(frame).figures["review_rows"] == len(test) - 100


def test_the_pages_commands_run_and_pass_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    toy_model().save("my model's")
    samples = toy_frames()[1].query("split == 'test'").drop(columns="split")
    strange = samples[:30].assign(label="none", id=[f"odd{at}" for at in range(30)])
    strange[numbered_features(24)] = np.random.default_rng(0).normal(size=(30, 24)) * 9
    (rows := pd.concat([samples, strange], ignore_index=True)).to_csv("-rows.csv", index=False)
    main(["score", "my model's", "./-rows.csv"])
    figures, page = json.loads(Path("score/scores.json").read_text()), Path("score/report.html")
    assert "my model's, scored on -rows.csv" in Page(page)
    assert "drawn at random" in capsys.readouterr().out

    def run(command):
        main(shlex.split(html.unescape(command))[1:])
        return pd.read_csv("answers.csv")

    pattern = r"<b>(\d+) rows</b> of \d+ .*? and (.*?)% of those are right.*?<code>(.*?)</code>"
    promises = re.findall(pattern, page.read_text(), re.S)
    assert promises
    for passed, share, command in promises:
        right = ((found := run(command))["prediction"] == rows["label"])[~found["review"]]
        assert (len(right), f"{100 * right.mean():.1f}") == (int(passed), share)
    commands = re.findall(r'class="name"><code>(.*?)</code>', page.read_text())
    for entry, command in zip(figures["unknown"]["thresholds"], commands, strict=True):
        far = 100 * (run(command)["prediction"] == "unknown")
        shares = (far[-30:].mean(), far[:-30].mean())
        assert shares == pytest.approx((entry["caught"], entry["lost"]), abs=1e-3)
    marks = tgg.load("my model's").predict_frame(rows, review_below=0.8)
    assert (
        marks["review"].tolist()
        == run('tgg predict "my model\'s" ./-rows.csv -o answers.csv --review-below 0.8')[
            "review"
        ].tolist()
    )


def test_every_row_can_be_reached_and_read_whole(tmp_path, monkeypatch):
    texts = [f"text {at} " + "word " * 200 + f"end {at}." for at in range(60)]
    labels = ["none"] * 20 + ["a"] * 19 + ["b"] * 21
    features = rows_of([0] * 40 + [1] * 20, 2, 0.01)
    batch = Samples("", "texts", range(60), texts, labels, features=features)
    monkeypatch.setattr(scoring, "read_labelled", lambda *_: [batch])
    page = Page(score("ab", features).write(tmp_path))
    assert all(text in page for text in [*texts[:20], texts[39]])
    assert pd.read_csv(tmp_path / "suspects.csv")["text"].tolist() == [texts[39]]
    assert pd.read_csv(tmp_path / "mistakes.csv")["text"].tolist() == [*texts[:20], texts[39]]
