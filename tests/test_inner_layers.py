"""Inner layers, the discriminant that reads them, and encoding in two precisions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from sklearn.covariance import empirical_covariance

import tgg
from tests import tiny_encoders as tiny
from tests.made_up import QUICK, quick, toy
from tgg.core.base.errors import warn_once
from tgg.core.base.vectors import unit
from tgg.core.data.dataset import Dataset, Encoding, info_for
from tgg.core.data.rows import numbered_features, numbered_rows
from tgg.core.evidence.evidence import evidence_of
from tgg.encoders import batches, speed
from tgg.encoders.encoders import Runtime, encode_images, encode_texts, encoder_of
from tgg.encoders.speed import in_streams
from tgg.heads.classifier.terms import discriminant
from tgg.heads.classifier.terms.basis import DISCRIMINANT
from tgg.heads.one.build import pipeline

HERE = Runtime("cpu")


def world(each, telling, classes=6, unseen=0, inner=40, seed=0):
    """(data set, test rows). What tells the classes apart is in the `telling` place alone."""
    random, labels = np.random.default_rng(seed), np.arange(classes * (each + 60)) % classes
    means, layers = random.normal(size=(classes, 24)), random.normal(size=(classes, inner))
    named = {"names": means, "rows": np.roll(means, 1, axis=0)}.get(telling, means)
    last = means[labels] * (0.15 if telling == "inner" else 0.5)
    features = np.hstack([last, layers[labels] * 0.6 * (telling == "inner")])
    rows = numbered_rows(labels, (features + random.normal(size=features.shape)).astype("f4"))
    encoding = Encoding(features=numbered_features(24), shared="columns", inner=inner)
    is_train = (np.arange(len(rows)) < classes * each) & (labels >= unseen)
    named, names = named.astype("f4"), [f"kind {at}" for at in range(classes)]
    test = rows.take(slice(classes * each, None))
    return Dataset(info_for(encoding), names, named, rows.take(is_train), named), test


def accuracies(dataset, test, **changes):
    """With the discriminant, and without."""
    model = pipeline.fit(dataset, None, quick(**changes)).classifier
    both = (model, model.weighted({DISCRIMINANT: 0}))
    return [(m.scores(test.features).argmax(axis=1) == test.labels).mean() for m in both]


@pytest.mark.parametrize("each", [4, 30])  # Fewer rows than columns, and more.
def test_the_discriminant_is_shrunk_linear_discriminant_analysis(each):
    dataset, test = world(each, "inner", inner=0)
    rows, labels = unit(dataset.train.features).astype(float), dataset.train.labels
    means = np.array([rows[labels == at].mean(axis=0) for at in range(6)])
    scatter = len(rows) * empirical_covariance(rows - means[labels], assume_centered=True)
    ridge = discriminant.SHRINKAGE * np.trace(scatter) / (len(rows) - 6)
    gaps = unit(test.features)[:, None] - means
    expected = -np.einsum("ncd,de,nce->nc", gaps, np.linalg.inv(scatter + ridge * np.eye(24)), gaps)
    found = discriminant.Discriminant.fit(evidence_of(dataset)).alone(test.features)
    centred = [(side - side.mean(axis=1, keepdims=True)).ravel() for side in (found, expected)]
    assert np.corrcoef(*centred)[0, 1] > 0.99999


@pytest.mark.parametrize("each", [2, 4, 16])
def test_inner_layers_are_used_where_they_tell_and_cost_little_where_they_do_not(each):
    with_them, without = accuracies(*world(each, "inner"))
    assert with_them > without + 0.2
    with_them, without = accuracies(*world(each, "names"))
    assert with_them > without - 0.02


def test_two_rows_a_class_show_that_names_mislead():
    found = np.mean([accuracies(*world(2, "rows", 8, inner=0, seed=s)) for s in range(4)], axis=0)
    assert found[0] > found[1] + 0.03


def test_with_few_classes_the_seed_changes_nothing():
    assert len({accuracies(*world(6, "inner"), seed=seed)[0] for seed in range(3)}) == 1


def test_it_takes_nothing_from_classes_without_rows():
    dataset, test = world(8, "inner", unseen=2)
    model = pipeline.fit(dataset, None, quick()).classifier
    after, before = (m.scores(test.features) for m in (model, model.weighted({DISCRIMINANT: 0})))
    assert after[:, :2] == pytest.approx(before[:, :2])
    assert after[:, 2:].max(axis=1) == pytest.approx(before[:, 2:].max(axis=1), abs=1e-5)
    assert (after.argmax(axis=1) != before.argmax(axis=1)).mean() > 0.1


def test_rows_of_the_last_vectors_width_still_work_and_are_said_to_lack_the_rest(tmp_path, caplog):
    dataset, test = world(8, "inner")
    classifier = pipeline.fit(dataset, None, quick()).classifier
    tgg.Model(classifier, "cpu").save(tmp_path / "model")
    model, narrow = tgg.load(tmp_path / "model"), test.features[:, :24]
    warn_once.cache_clear()
    assert (model.predict(test.features) == model.classes_[test.labels]).mean() > 0.8
    assert not caplog.text
    plain = classifier.weighted({DISCRIMINANT: 0}).probabilities(test.features, np.arange(6))
    assert model.predict_proba(narrow) == pytest.approx(plain, abs=1e-5)
    assert "without the encoder's inner layers" in caplog.text
    frame = pd.DataFrame(narrow, columns=numbered_features(24))
    model.add_classes(examples=frame[:12], labels=model.classes_[test.labels[:12]])
    assert (model.predict(test.features) == model.classes_[test.labels]).mean() > 0.8


def test_attributes_alone_get_no_discriminant():
    few = replace(toy().dataset, train=toy().dataset.train.take(slice(0, None, 6)))
    assert pipeline.fit(few, None, quick()).classifier.recipe.discriminant is None


@pytest.fixture
def deep(tmp_path, monkeypatch):
    monkeypatch.setitem(tiny.SIZE, "num_hidden_layers", 4)
    return list(tiny.write_encoders(tmp_path).values())


def test_inner_layers_are_the_mean_normalised_tokens_of_three_blocks(deep):
    encoding, photos = tiny.for_images(deep[0]), tiny.noise(3)
    inputs = hf.AutoImageProcessor.from_pretrained(deep[0])(photos, return_tensors="pt")
    states = hf.AutoModel.from_pretrained(deep[0])(**inputs, output_hidden_states=True)
    tokens = torch.stack(states.hidden_states[1:4], dim=1).detach().numpy()
    tokens = (tokens - tokens.mean(-1, keepdims=True)) / tokens.std(-1, keepdims=True)
    found = encode_images(photos, encoding, HERE)[1]
    assert encoding.inner == 48
    assert found[:, 16:] == pytest.approx(tokens.mean(axis=2).reshape(3, -1) / 4, abs=1e-3)
    without = tiny.for_images(deep[0], inner_layers=False)
    assert encode_images(photos, without, HERE)[1] == pytest.approx(found[:, :16], abs=1e-5)


def test_padding_changes_no_texts_inner_layers(deep, monkeypatch):
    monkeypatch.setenv("TGG_NO_CACHE", "1")
    encoding, texts = tiny.for_texts(deep[1]), ["red", "otter zebra otter blue green"]
    alone = np.vstack([encode_texts([text], encoding, HERE) for text in texts])
    assert encode_texts(texts, encoding, HERE) == pytest.approx(alone, abs=1e-5)
    assert encoding.without_words(alone).shape == (2, 64)


def test_precisions_are_cached_apart_agree_in_their_answers_and_can_be_forced(
    deep, tmp_path, monkeypatch
):
    source = tiny.write_photos(tmp_path / "photos")
    (source / "classes.csv").unlink()
    params = QUICK | {"fetch.image_encoder": deep[0], "fetch.text_encoder": deep[1]}
    free, fixed = (
        tgg.fit(source, params=params | {"fetch.precision": p}) for p in ("auto", "float32")
    )
    (_, full), answers = next(free.read(source)), free.predict(source)
    monkeypatch.setenv("TGG_PRECISION", "bfloat16")
    assert 1e-4 < np.abs(next(free.read(source))[1] - full).max() < 0.2
    assert (free.predict(source) == answers).all()
    assert np.array_equal(next(fixed.read(source))[1], full)


def test_streams_keep_the_order_and_give_the_threads_back():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        found = list(in_streams(lambda job: (job, torch.get_num_threads()), range(9)))
        assert (found, torch.get_num_threads()) == ([(job, 1) for job in range(9)], 2)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("family", ["siglip", "clip", "vit", "bert", "mpnet"])
def test_each_family_gives_its_vectors_in_bfloat16(family, tmp_path, monkeypatch):
    sizes = tiny.SIZE | {"intermediate_size": 16}
    if is_text := family in ("bert", "mpnet"):
        config = hf.AutoConfig.for_model(family, **sizes, vocab_size=len(tiny.WORDS))
        hf.AutoModel.from_config(config).save_pretrained(tmp_path)
        tiny.write_tokenizer(tmp_path)
    elif family == "vit":
        hf.ViTModel(hf.ViTConfig(**sizes, image_size=16, patch_size=8)).save_pretrained(tmp_path)
        tiny.write_processor(tmp_path, size=16)
    else:
        tiny.write_joint(tmp_path, family)
    encoding, found = (tiny.for_texts if is_text else tiny.for_images)(tmp_path), []
    for precision in ("float32", "bfloat16"):
        monkeypatch.setenv("TGG_PRECISION", precision)
        given = (["red otter", "blue"] if is_text else tiny.noise(3), encoding, HERE)
        found.append(encode_texts(*given) if is_text else encode_images(*given)[1])
    assert 0 < np.linalg.norm(found[1] - found[0]) < 0.03 * np.linalg.norm(found[0])
    if not is_text:  # The sums between its layers stay in float32.
        encoder = replace(encoder_of("image", encoding, HERE), in_bfloat16=True)
        model = batches.load_model(encoder, "cpu")
        output = model.network(
            **model.prepare(tiny.noise(1)[0], encoder)[0], output_hidden_states=True
        )
        assert {state.dtype for state in output.hidden_states} == {torch.float32}
        assert torch.bfloat16 in {weight.dtype for weight in model.network.parameters()}


@pytest.mark.parametrize(
    ("has_bfloat16", "device", "has_gpu", "expected"),
    [
        (False, "cpu", False, False),
        (True, "cpu", True, True),
        (True, "cuda:0", True, False),
        (True, "auto", True, False),
        (True, "auto", False, True),
    ],
)
def test_bfloat16_is_for_a_cpu_that_has_it(has_bfloat16, device, has_gpu, expected, monkeypatch):
    monkeypatch.delenv("TGG_PRECISION")
    monkeypatch.setattr(speed, "_cpu_has_bfloat16", lambda: has_bfloat16)
    monkeypatch.setattr(speed, "GPU_DRIVER_FILES", [__file__] * has_gpu)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    assert speed.runs_in_bfloat16(device) == expected
