"""Frames of more than 8 bits: one scale, found in training and kept in the model."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.made_up import QUICK
from tests.test_export import assert_the_same
from tests.test_images import GREYS, icon, png, saved
from tgg.core.data.dataset import Encoding
from tgg.encoders.adapting import adapted_to
from tgg.encoders.encoders import Runtime, encode_images
from tgg.encoders.images import decode
from tgg.model.fitting import settings_with
from tgg.read.sources.custom import load_custom

TWELVE_BITS = (("integers", 0, 4096),)
NO_SCALE = Encoding(features=[], image_encoder="any", scales=())


@pytest.fixture(scope="module")
def params(tmp_path_factory):
    encoder = tiny.write_joint(tmp_path_factory.mktemp("encoder"))
    return QUICK | {"fetch.image_encoder": str(encoder)}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(seed, gain):
    """Scaled alone, it is the same picture at gains of 1, 4, 16 and 64."""
    return np.random.default_rng(seed).integers(200, 1000, (16, 16), np.uint16) * gain


def write_frames(folder, gain, seeds=range(6)):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        Image.fromarray(frame(seed, gain)).save(f"{folder}/{seed}.png")
    return Path(folder)


def write_source():
    write_frames("source/black", 1)
    write_frames("source/gray", 4)
    return Path("source")


def scales_of(model):
    return model._classifier.encoding.scales


def assert_encoded_by_its_scale(model, *folders):
    evidence, paths = model._classifier.evidence, [p for f in folders for p in Path(f).rglob("*.*")]
    _, vectors, digests = encode_images(paths, model._classifier.encoding, Runtime())
    by_digest = dict(zip(digests, vectors, strict=True))
    for rows in filter(len, (evidence.kept, evidence.pile)):
        np.testing.assert_allclose(rows.features, [by_digest[d] for d in rows.digests], atol=1e-5)


def test_a_dim_frame_is_told_from_a_bright_one_however_it_comes(params):
    tgg.fit(write_source(), "model", params=params)
    model = tgg.load("model")
    assert scales_of(model) == TWELVE_BITS
    assert len(set(model._classifier.evidence.kept.digests)) == 12
    for gain, name in ((1, "black"), (4, "gray")):
        hot = frame(50, gain)
        hot[3, 3] = 65_535
        Path("hot.tif").write_bytes(content := saved(hot, "TIFF"))
        eight_bits = Image.fromarray((hot >> 4).clip(0, 255).astype(np.uint8))
        forms = ["hot.tif", content, Image.open("hot.tif"), Image.fromarray(hot), eight_bits]
        shares = np.concatenate([model.predict_proba([form]) for form in forms])
        np.testing.assert_allclose(shares, shares[[0] * 5], atol=1e-5)
        assert model.predict(forms).tolist() == [name] * 5


def test_a_frames_digest_does_not_depend_on_the_scale():
    content = saved(frame(0, 1), "PNG")
    found = {decode(content, scales).digest for scales in ((), TWELVE_BITS)}
    assert found == {decode(Image.fromarray(frame(0, 1).astype(np.int32))).digest}


@pytest.mark.parametrize(
    ("low", "high", "kind"),
    [
        (29_000, 29_900, "u2"),
        (-1_000, 3_000, "i4"),
        (288, 311, "f4"),
        (0, 1e-6, "f4"),
        (0, 1, "f4"),
    ],
)
def test_any_camera_gets_contrast_and_no_fault_moves_its_scale(low, high, kind):
    frames = [np.linspace(low, top, 1024).reshape(32, 32) for top in (high, (low + high) / 2)]
    clean = [Image.fromarray(values.astype(kind)) for values in frames]
    frames[1][5, 5], frames[1][9, 9] = 65_535, 0
    faulty = [Image.fromarray(v.astype(kind)) for v in (*frames, np.full((8, 8), 65_535))]
    scales = adapted_to(NO_SCALE, clean).scales
    assert adapted_to(NO_SCALE, [*faulty, Image.fromarray(GREYS), b"broken"]).scales == scales
    bright, dim = (np.ptp(np.asarray(decode(image, scales).image)) for image in clean)
    assert bright > 120 and abs(dim - bright / 2) < 2


def test_test_rows_have_no_say_whether_marked_or_drawn(params):
    settings, source = settings_with(params), write_source()
    drawn = load_custom(source, settings).test.ids[0]
    Image.fromarray(frame(99, 64)).save(source / drawn)
    fetched = load_custom(source, settings)
    assert drawn in fetched.test.ids and fetched.dataset.info.encoding.scales == TWELVE_BITS
    for rows in (fetched.dataset.train, fetched.test, fetched.held_out):
        paths = [source / name for name in rows.ids]
        expected = encode_images(paths, fetched.dataset.info.encoding, Runtime())[1]
        np.testing.assert_allclose(rows.features, expected, atol=1e-5)
    paths = [path.relative_to(source).as_posix() for path in source.rglob("*.png")]
    rows = [(path, Path(path).parent.name, "test" if path == drawn else "train") for path in paths]
    pd.DataFrame(rows, columns=["path", "label", "split"]).to_csv("source/samples.csv", index=False)
    assert scales_of(tgg.fit(source, params=params, unlabelled=[source / drawn])) == TWELVE_BITS


def test_the_pile_has_a_say(params, caplog):
    model = tgg.fit(write_source(), params=params, unlabelled=write_frames("pile", 16))
    assert scales_of(model) == (("integers", 0, 16_384),) and "outside" not in caplog.text
    assert_encoded_by_its_scale(model, "source", "pile")


@pytest.mark.parametrize("start", ["names", "earlier names", "photos"])
@pytest.mark.parametrize("how", ["examples", "pile", "page"])
def test_a_model_takes_its_scale_from_the_first_frames_it_is_taught(start, how, params, caplog):
    if start == "photos":
        for colour in ("red", "blue"):
            tiny.write_pictures(Path("photos", colour), colour, 3)
        model = tgg.fit("photos", params=params)
    else:
        model = tgg.fit(classes=["red", "blue"], params=params)
    if start == "earlier names":
        model = as_earlier(model)
    model.predict(source := write_source())
    assert not scales_of(model)
    if how == "page":
        model.save("model")
        tgg.Labelling("model", source)
        model = tgg.load("model")
    else:
        model.add_classes(examples=source) if how == "examples" else model.add_unlabelled(source)
    assert scales_of(model) == TWELVE_BITS
    model.add_class("yellow", examples=write_frames("later", 64))
    assert (
        scales_of(model) == TWELVE_BITS and "outside the model's scale of 0 to 4096" in caplog.text
    )
    assert_encoded_by_its_scale(model, "photos", "source", "later")


def test_a_model_made_on_the_page_has_the_piles_scale_as_its_pictures_do(params):
    labelling = tgg.Labelling("model", write_source(), params=params)
    rows = [row for group in labelling.next_round() for row in group.rows]
    dim = [row for row in rows if row.path.parent.name == "black"]
    labelling.answer({dim[0].key: "red", dim[1].key: "blue"})
    labelling.learn()
    model = tgg.load("model")
    assert scales_of(model) == TWELVE_BITS
    assert_encoded_by_its_scale(model, "source")
    assert np.asarray(Image.open(io.BytesIO(labelling.picture(dim[0].key, 64)))).mean() < 50


def as_earlier(model):
    """As it is when its model.json has no `scales`."""
    state = model.__getstate__()
    del state["files"][0][0]["encoding"]["scales"]
    model.__setstate__(state)
    return model


def test_an_earlier_releases_model_reads_and_knows_frames_as_it_did():
    shutil.copytree(Path(__file__).parent / "stored" / "format-1-photos" / "model", "model")
    assert scales_of(tgg.load("model")) is None
    hot = GREYS.astype(np.uint16) << 4
    hot[0, 0] = 65_535
    frames = [
        (GREYS.astype(np.uint16) << 2, GREYS),
        (hot, hot >> 8),
        (GREYS / np.float32(99), GREYS),
    ]
    for values, expected in frames:
        digest = decode(Image.fromarray(expected.astype(np.uint8))).digest
        assert decode(saved(values, "TIFF"), None).digest == digest
    assert adapted_to(NO_SCALE.with_scales(None), [saved(hot, "PNG")]).scales is None


@pytest.mark.parametrize("is_earlier", [False, True])
def test_an_export_reads_frames_and_icons_as_tgg_does(is_earlier, params, capsys):
    model = tgg.fit(source := write_source(), params=params)
    (as_earlier(model) if is_earlier else model).save("model")
    colour = np.dstack([frame(seed, 1) for seed in range(3)]).astype(">u2")
    (source / "colour.png").write_bytes(
        png(16, 16, 16, b"".join(b"\0" + r.tobytes() for r in colour))
    )
    Image.fromarray(frame(0, 1).astype(np.float32) / 1e5).save(source / "floats.tif")
    for mode in ("RGBA", "LA", "P"):
        icon("triangle", "white").convert(mode).save(source / f"{mode}.png")
    command("export model -o out")
    assert len(assert_the_same(capsys, source)) == 17
    assert (json.loads(Path("out/export.json").read_bytes())["scales"] is None) == is_earlier
