"""Pooling, pins and the cache, on tiny models that are checked against their own libraries."""

import gc
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.tiny_encoders import SIZE, WORDS, for_images, for_texts, noise
from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.encoders import encoders
from tgg.encoders.encoders import Runtime, encode_images, encode_texts, feature_width

HERE = Runtime("cpu")
TEXTS = ["red", "otter zebra otter blue green", "gray black"]
SMALL = SIZE | {"intermediate_size": 16, "image_size": 16, "patch_size": 8}


def unit(vectors):
    return torch.nn.functional.normalize(vectors).detach()


def features(encoding, runtime=HERE, seed=0):
    """The last vectors. Every family must also give inner layers that differ by photo."""
    found = encode_images(noise(3, seed), encoding, runtime)[1]
    if encoding.image_pin:
        assert found[:, -encoding.inner :].std(axis=0).max() > 0 < encoding.inner
    return encoding.last_vectors(found)


def sentences(encoding):
    found = encode_texts(TEXTS, encoding, HERE)
    assert (
        encoding.without_words(found)[:, -encoding.inner :].std(axis=0).max() > 0 < encoding.inner
    )
    return encoding.last_vectors(found)


@pytest.fixture
def pair(tmp_path):
    return [Path(folder) for folder in tiny.write_encoders(tmp_path).values()]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Puts a folder in the hub's cache, as the newest commit of maker/NAME."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def publish(name, commit, folder):
        repository = tmp_path / "hub" / f"models--maker--{name}"
        shutil.copytree(folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)
        return f"maker/{name}"

    return publish


@pytest.mark.parametrize("family", ["siglip", "siglip2", "clip"])
def test_a_joint_model_gives_the_vectors_that_it_compares(family, tmp_path):
    encoding = for_images(tiny.write_joint(tmp_path, family), text_encoder="not/used")
    assert (encoding.shared, encoding.prompt) == ("names", "a photo of a NAME.")
    padding = "longest" if family == "clip" else "max_length"
    tokens = hf.AutoTokenizer.from_pretrained(tmp_path)(
        TEXTS, padding=padding, truncation=True, max_length=16, return_tensors="pt"
    )
    pixels = hf.AutoImageProcessor.from_pretrained(tmp_path)(noise(3), return_tensors="pt")
    with torch.no_grad():
        both = hf.AutoModel.from_pretrained(tmp_path)(input_ids=tokens["input_ids"], **pixels)
    np.testing.assert_allclose(features(encoding), both.image_embeds, atol=1e-5)
    capitals = [text.title() for text in TEXTS]
    np.testing.assert_allclose(encode_texts(capitals, encoding, HERE), both.text_embeds, atol=1e-5)
    assert feature_width(encoding, HERE) == both.image_embeds.shape[1]


@pytest.mark.parametrize(
    ("make", "pool"),
    [
        (lambda: hf.Dinov2Model(hf.Dinov2Config(**SMALL)), lambda states: states[:, 0]),
        (lambda: hf.ViTForImageClassification(hf.ViTConfig(**SMALL)), lambda states: states[:, 0]),
        (lambda: hf.ViTMAEModel(hf.ViTMAEConfig(**SMALL)), lambda states: states[:, 0]),
        (
            lambda: hf.SwinModel(
                hf.SwinConfig(image_size=16, embed_dim=8, depths=[1], num_heads=[2], window_size=2)
            ),
            lambda states: states.mean(dim=1),
        ),
        (
            lambda: hf.ResNetModel(hf.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])),
            lambda states: states.mean(dim=(2, 3)),
        ),
    ],
    ids=["dinov2", "vit", "mae", "swin", "resnet"],
)
def test_an_image_model_is_pooled_as_its_makers_do(make, pool, tmp_path):
    model = make().eval()
    model.save_pretrained(tmp_path)
    tiny.write_processor(tmp_path, size=16)
    model.config.mask_ratio = 0.0
    pixels = hf.AutoImageProcessor.from_pretrained(tmp_path)(noise(3), return_tensors="pt")
    expected = pool(model.base_model(**pixels).last_hidden_state).detach()
    before = torch.get_rng_state(), torch.get_num_threads(), hf.logging.get_verbosity()
    encoding = for_images(tmp_path)
    np.testing.assert_allclose(features(encoding), expected, atol=1e-5)
    assert (encoding.shared, encoding.text_encoder) == ("none", None)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1:] == (torch.get_num_threads(), hf.logging.get_verbosity())
    assert gc.isenabled()


def one_at_a_time(model, folder, pool, prefix=""):
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    tokens = [tokenizer(prefix + text, return_tensors="pt")["input_ids"] for text in TEXTS]
    return unit(torch.stack([pool(model.eval()(ids).last_hidden_state[0]) for ids in tokens]))


def as_sentence_model(folder, first_token=False, **config):
    kinds = [("", "Transformer"), ("1_Pooling", "Pooling")]
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (path, kind) in enumerate(kinds)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(config))
    modes = {"pooling_mode_cls_token": first_token, "pooling_mode_mean_tokens": not first_token}
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(
        json.dumps({"word_embedding_dimension": 16} | modes)
    )


@pytest.mark.parametrize(
    ("name", "config", "prefix"),
    [
        ("bert", None, ""),
        ("bge", {"first_token": True, "prompts": {"query": "zebra "}}, ""),
        ("e5-small-v2", {}, "query: "),
        ("renamed", {"prompts": {"query": "query: ", "passage": "passage: "}}, "query: "),
        ("prompted", {"prompts": {"all": "zebra "}, "default_prompt_name": "all"}, "zebra "),
    ],
)
def test_a_text_model_is_pooled_and_prompted_as_its_makers_do(name, config, prefix, pair):
    folder = pair[1].rename(pair[1].with_name(name))
    if config is not None:
        as_sentence_model(folder, **config)
    pool = (lambda states: states[0]) if name == "bge" else (lambda states: states.mean(dim=0))
    expected = one_at_a_time(hf.AutoModel.from_pretrained(folder), folder, pool, prefix)
    encoding = for_texts(folder)
    assert (encoding.shared, encoding.prompt, encoding.text_rows) == ("names", "NAME", True)
    np.testing.assert_allclose(sentences(encoding), expected, atol=1e-5)


def test_t5_is_read_by_its_encoder(tmp_path):
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    model = hf.T5ForConditionalGeneration(hf.T5Config(vocab_size=len(WORDS), **sizes))
    model.save_pretrained(tmp_path)
    tiny.write_tokenizer(tmp_path)
    expected = one_at_a_time(model.encoder, tmp_path, lambda states: states.mean(dim=0))
    np.testing.assert_allclose(sentences(for_texts(tmp_path)), expected, atol=1e-5)


def test_long_texts_and_prompts_that_do_not_fit_are_named(pair, caplog):
    encoding = for_texts(pair[1], prompt="a photo of a NAME")
    assert "but the samples are texts" in caplog.text
    encode_texts(["red " * 510 + "blue " * 17_000, "red " * 16_000], encoding, HERE)
    assert caplog.text.count('red re...": the encoder reads only the first 16,384 tokens') == 1
    with pytest.raises(TggError, match=r"1,000,001 characters"):
        encode_texts(["x" * (limits.CHARACTERS + 1)], encoding, HERE)
    with pytest.raises(TggError, match="lacks NAME"):
        for_texts(pair[1], prompt="a photo")


def test_a_model_of_format_1_answers_as_it_did(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "stored/format-1-photos")
    expected = json.loads(Path("expected.json").read_text())
    model = tgg.load("model")
    np.testing.assert_allclose(model.predict_proba("pictures"), expected["before"], atol=1e-4)
    model.add_class("zebra")
    model.add_class("otter", examples=["pictures/2.png"])
    guesses = model.classes_[np.argmax(expected["before"], axis=1)]
    assert list(model.predict("pictures")) == [*guesses[:2], "otter"]


def test_with_no_pin_swin_keeps_its_first_patch_and_loads_by_name(tmp_path, hub):
    config = hf.SwinConfig(image_size=16, embed_dim=8, depths=[1], num_heads=[2], window_size=2)
    (model := hf.SwinModel(config).eval()).save_pretrained(folder := tmp_path / "swin")
    tiny.write_processor(folder, size=16)
    pixels = hf.AutoImageProcessor.from_pretrained(folder)(noise(3), return_tensors="pt")
    pinned = for_images(hub("swin", "5" * 40, folder))
    features(pinned)
    unpinned = features(pinned.model_copy(update={"image_pin": None, "inner": 0}))
    np.testing.assert_allclose(unpinned, model(**pixels)[0][:, 0].detach(), atol=1e-5)


def test_a_pin_outlives_a_move_of_the_hubs_main_branch(tmp_path, hub):
    old, new = (tiny.write_joint(tmp_path / str(seed), seed=seed) for seed in (1, 2))
    first = for_images(hub("moving", "a" * 40, old))
    features(first)
    second = for_images(hub("moving", "b" * 40, new))
    assert (first.image_pin.revision, second.image_pin.revision) == ("a" * 40, "b" * 40)
    assert for_images("maker/moving@" + "a" * 40) == first
    np.testing.assert_array_equal(features(second), features(for_images(new)))
    np.testing.assert_array_equal(features(first, seed=1), features(for_images(old), seed=1))


def test_a_local_copy_stands_in_only_for_the_same_model(tmp_path, hub):
    model, other = (tiny.write_joint(tmp_path / str(seed), seed=seed) for seed in (3, 4))
    from_hub, from_folder = for_images(hub("copied", "c" * 40, model)), for_images(model)
    expected, names = features(from_folder), encode_texts(TEXTS, from_folder, HERE)
    shutil.rmtree(tmp_path / "hub")
    copy = Runtime("cpu", folder=str(model.rename(tmp_path / "copy")))
    for encoding in (from_hub, from_folder):
        with pytest.raises(TggError, match="--encoder"):
            features(encoding)
        np.testing.assert_array_equal(features(encoding, copy), expected)
        np.testing.assert_array_equal(encode_texts(TEXTS, encoding, copy), names)
        features(for_images(other))
        with pytest.raises(TggError, match="not the image encoder that the model was made with"):
            features(encoding, Runtime("cpu", folder=str(other)))


def test_of_two_encoders_a_copy_replaces_the_one_that_it_is(pair, tmp_path):
    encoding = for_images(pair[0], text_encoder=str(pair[1]))
    expected, names = features(encoding), encode_texts(TEXTS, encoding, HERE)
    for folder in pair:
        copy = Runtime("cpu", folder=str(folder.rename(tmp_path / "copy")))
        np.testing.assert_array_equal(features(encoding, copy), expected)
        np.testing.assert_array_equal(encode_texts(TEXTS, encoding, copy), names)
        (tmp_path / "copy").rename(folder)


def test_a_folder_is_pinned_by_its_content(tmp_path):
    first = for_images(tiny.write_joint(tmp_path, seed=5))
    before = features(first)
    (tmp_path / "README.md").write_text("notes")
    assert for_images(tiny.write_joint(tmp_path, seed=5)) == first
    assert not np.allclose(features(for_images(tiny.write_joint(tmp_path, seed=6))), before)
    with pytest.raises(TggError, match="its files differ"):
        features(first)


def use(folder):
    if folder.name == "image-encoder":
        return features(for_images(folder))
    return encode_texts(TEXTS, for_texts(folder), HERE)


@pytest.mark.parametrize("which", [0, 1], ids=["image", "text"])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("missing", "weights are missing"),
        ("shape", "of the wrong shape"),
        ("nan", "NaN"),
        ("cut", "could not be loaded"),
        ("pickle", "safetensors"),
        ("unknown", "nonesuch"),
        ("front", "processor|tokenizer"),
        ("other kind", "does not encode|could not be loaded"),
        ("empty", "no config.json"),
        ("gone", "no such folder"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line(which, fault, said, pair, capfd):
    folder = pair[which]
    weights = load_file(file := folder / "model.safetensors")
    key = next(key for key in sorted(weights) if key.endswith("dense.weight"))
    weights = {name: tensor.clone() for name, tensor in weights.items()}
    if fault == "missing":
        save_file({name: weights[name] for name in weights if name != key}, file)
    elif fault in ("shape", "nan"):
        save_file(
            weights | {key: torch.ones(3) if fault == "shape" else weights[key] * np.nan}, file
        )
    elif fault == "cut":
        file.write_bytes(file.read_bytes()[:-99])
    elif fault == "pickle":
        torch.save(weights, file.rename(folder / "pytorch_model.bin"))
    elif fault == "unknown":
        (folder / "config.json").write_text('{"model_type": "nonesuch"}')
    elif fault == "front":
        (folder / ["preprocessor_config.json", "vocab.txt"][which]).unlink()
    else:
        shutil.rmtree(folder)
        if fault != "gone":
            folder.mkdir() if fault == "empty" else pair[1 - which].rename(folder)
    capfd.readouterr()
    with pytest.raises(TggError, match=said) as raised:
        use(folder)
    assert str(raised.value).count("\n") == 0
    assert f"fetch.{['image', 'text'][which]}_encoder" in str(raised.value)
    assert capfd.readouterr().err == ""


def test_a_missing_package_or_hub_model_is_named(pair, hub, monkeypatch):
    with pytest.raises(TggError, match=r'"maker/absent" could not be loaded.*connection'):
        for_images("maker/absent")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(TggError, match=r"sentence_transformers is missing.*pip install"):
        encode_texts(["never cached"], for_texts(pair[1]), HERE)


def test_nothing_is_encoded_twice(pair, monkeypatch):
    encoding = for_images(pair[0])
    first = features(encoding)
    monkeypatch.setattr(encoders, "load_model", None)
    np.testing.assert_array_equal(features(encoding), first)


@pytest.mark.skipif(sys.platform == "win32", reason="only torch knows the processor there")
def test_predicting_a_cached_text_imports_no_torch(pair, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TGG_PRECISION")
    tgg.fit(output="model", classes=["red", "blue"], text=True, encoder=pair[1])
    Path("one.txt").write_text("red otter")
    capsys.readouterr()
    command(line := "predict model one.txt --device cpu")
    code = "import sys, tgg.cli; tgg.cli.main(); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode().splitlines() == capsys.readouterr().out.splitlines()


def test_threads_and_a_cache_that_cannot_be_used_change_nothing(tmp_path, monkeypatch, caplog):
    encoding = for_images(tiny.write_joint(tmp_path / "model"))

    def encode(seed):
        return np.vstack(
            [features(encoding, seed=seed), encode_texts(["red " * seed], encoding, HERE)]
        )

    with ThreadPoolExecutor(4) as pool:
        monkeypatch.setenv("TGG_CACHE", str(tmp_path / "cache"))
        together = list(pool.map(encode, range(8)))
    for file in (tmp_path / "cache/encoded").iterdir():
        file.write_text("damaged")
    for cache in ("cache", "model/config.json"):
        monkeypatch.setenv("TGG_CACHE", str(tmp_path / cache))
        np.testing.assert_allclose(list(map(encode, range(8))), together, atol=1e-5)
    assert "Set TGG_CACHE" in caplog.text
