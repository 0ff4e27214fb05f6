"""The pipeline through the real dvc, in a copy of the repository, on a small custom data set."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import tgg
from tests.commands import command
from tests.made_up import QUICKEST, several_frames, toy_frames, write_custom, write_several
from tests.projects import (
    DOCS,
    ROOT,
    commit,
    copy_of_the_repository,
    documented_method,
    edit,
    set_params,
    shell,
    stages_run,
)
from tests.test_repository import STAGES, STUDIES
from tests.tiny_encoders import write_joint, write_pictures

HOSTILE = '<script>alert("$x$")</script>'


def frames():
    return [frame.replace("kind 30", HOSTILE) for frame in toy_frames()]


def documented(start):
    return re.search(f"^{start}.*", DOCS.read_text().replace("\\\n", ""), re.M)[0]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    source = write_custom(tmp_path_factory.mktemp("my data"), *frames())
    folder = copy_of_the_repository(tmp_path_factory.mktemp("project"))
    set_params(folder, QUICKEST | {"dataset": "custom", "source": str(source)})
    assert stages_run(shell(folder, "dvc", "repro", "dummies")) == {
        "fetch",
        "space",
        "synthesizer",
        "dummies",
    }
    # A stage that stops part of the way loses nothing before it.
    set_params(folder, {"lambda1": -1})
    assert "error: params.yaml: lambda1 is -1" in shell(folder, "dvc", "repro", fails=True)
    set_params(folder, {"lambda1": 0.5})
    rest = stages_run(shell(folder, "dvc", "repro"))
    assert rest == set(STAGES) - {"fetch", "space", "synthesizer", "dummies"}
    commit(folder)
    return folder


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "project")


def test_a_second_run_runs_nothing(project):
    assert stages_run(shell(project, "dvc", "repro")) == set()


@pytest.mark.parametrize("more", [[], ["--single-item", "export"]])
def test_plain_dvc_stops_rather_than_replace_a_model_that_was_taught(project, more):
    with tgg.edit(project / "data/model") as model:
        model.add_class("taught", dict.fromkeys("abcdef", 0.5))
    assert "Move it to a folder of your own" in shell(project, "dvc", "repro", *more, fails=True)
    assert "taught" in tgg.load(project / "data/model").classes_
    (project / "data/model").rename(project / "my-model")
    assert stages_run(shell(project, "dvc", "repro", *more)) == {"export"}


def test_plain_dvc_stops_rather_than_delete_a_note_or_an_edit(project):
    (note := project / "data/graph/sketch.svg").write_text("mine")
    edit(table := project / "data/per_class.csv", "kind 1,", "kind 1 (look into this),")
    said = shell(project, "dvc", "repro", fails=True)
    assert '"data/graph/sketch.svg", "data/per_class.csv"' in said
    assert note.exists() and "look into this" in table.read_text()


def test_plain_dvc_sees_a_replaced_photo_or_encoder_and_keeps_private_rows_so(tmp_path):
    for colour in ("red", "green", "blue"):
        write_pictures(tmp_path / "disk" / colour, colour, 4)
    rows = [(path, path.parent.name) for path in sorted(tmp_path.glob("disk/*/*"))]
    pd.DataFrame(rows, columns=["path", "label"]).to_csv(table := tmp_path / "t.csv", index=False)
    table.chmod(0o600)
    write_joint(encoder := tmp_path / "encoder")
    tgg.init_project(folder := tmp_path / "project", table)
    set_params(folder, {"fetch.image_encoder": str(encoder)})

    def reruns():
        return stages_run(shell(folder, "dvc", "repro", "fetch"))

    assert [reruns(), reruns()] == [{"fetch"}, set()]
    shutil.copy(rows[0][0], rows[1][0])
    assert reruns() == {"fetch"}
    write_joint(encoder, seed=1)
    assert reruns() == {"fetch"}
    assert [(folder / name).stat().st_mode & 0o077 for name in ("data", ".dvc/cache")] == [0, 0]


def test_outputs_open_without_our_code(original):
    metrics = pd.json_normalize(json.loads((original / "metrics/tgg.json").read_text()))
    keys = "zsl gzsl.unseen gzsl.seen gzsl.hm gzsl.area few_shot.1 few_shot.3 transductive.zsl"
    keys += " transductive.hm log_loss baseline.zsl baseline.hm val.zsl val.hm"
    keys += " encoder.zsl encoder.hm val.network.zsl val.network.hm val.network.loss"
    assert set(metrics) >= set(keys.split())
    assert {"zsl", "gzsl", "seen_only"} < set(
        json.loads((original / "metrics/srg.json").read_text())
    )
    predictions = pd.read_parquet(original / "data/predictions.parquet")
    assert list(predictions) == ["id", "label", "zsl", "gzsl"]
    unseen = predictions[predictions["label"].isin(frames()[0]["name"][24:])]
    right = (unseen["label"] == unseen["zsl"]).groupby(unseen["label"]).mean()
    assert metrics["zsl"][0] == pytest.approx(100 * right.mean(), abs=1e-3)
    assert set(pd.read_parquet(original / "data/dummies/final.parquet")["label"]) == set(
        right.index
    )
    graph = nx.node_link_graph(
        json.loads((original / "data/graph/final.json").read_text()), edges="edges"
    )
    assert graph.nodes[HOSTILE] == {"seen": False}


def test_the_model_and_the_estimator_match_the_pipeline(original):
    classes, samples = frames()
    train, test = (samples[samples["split"] == side] for side in ("train", "test"))
    predictions = pd.read_parquet(original / "data/predictions.parquet")
    model = tgg.load(original / "data/model")
    estimator = tgg.TGGClassifier(classes, params=QUICKEST).fit(train, train["label"])
    for predictor in (model, estimator):
        # The two differ in their offsets, which only decide between seen and unseen classes.
        named, unseen = predictor.predict(test), classes["name"][24:]
        same_side = np.isin(named, unseen) == predictions["gzsl"].isin(unseen)
        assert same_side.mean() > 0.8
        assert list(named[same_side]) == list(predictions["gzsl"][same_side])
        assert list(predictor.predict(test, "unseen")) == list(predictions["zsl"])
    by_name = model.predict_proba(test)[:, model.classes_.argsort()]
    assert by_name == pytest.approx(estimator.predict_proba(test), abs=1e-4)


def test_blank_labels_are_a_pile_that_the_model_learns_from(project, tmp_path):
    classes, samples = frames()
    piled = (samples["split"] == "test") & (samples.index % 2 == 0)
    samples.loc[piled, ["label", "split"]] = "", "train"
    set_params(project, {"source": str(write_custom(tmp_path / "piled", classes, samples))})
    assert "rows of the pile" in shell(project, "python", "-m", "tgg", "run")
    model = tgg.load(project / "data/model")
    assert model.pile_rows == piled.sum() and "pile" in model.explain(samples[:1])[0].parts
    scored = pd.read_parquet(project / "data/predictions.parquet")["id"]
    assert set(scored) == set(samples.query("split == 'test'")["id"])


def test_the_first_experiment_shows_only_what_was_changed(project, tmp_path):
    # As if the committed run came from another processor.
    edit(project / "metrics/tgg.json", '"zsl": ', '"zsl": 1')
    commit(project)
    shell(tmp_path, "git", "clone", project, clone := tmp_path / "clone")
    readme = (ROOT / "README.md").read_text()
    lines = re.search(r"```sh\n(dvc exp run --name before.*?)\n```", readme, re.S)[1].splitlines()
    _, after, diff, compared = (shell(clone, "sh", "-c", line) for line in lines)
    assert stages_run(after) == {"train", "evaluate", "export"}
    assert "losses.dual" in diff and "baseline" not in diff and "srg" not in diff
    assert (
        "lambda1=0.3 (after): against lambda1=0.5, zsl is " in compared
        and "only one seed" in compared
    )
    assert "lambda1=0.5 (before): the first" in compared


def test_an_idea_goes_from_one_file_to_a_latex_table(project):
    page = (ROOT / "docs/an-idea.md").read_text()
    code, params = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "yaml"))
    repro, sweep = (block.strip() for block in re.findall(r"```sh\n(.*?)```", page, re.S))
    (project / "mine.py").write_text(code)
    set_params(project, {"train.losses": YAML().load(params)["train"]["losses"]})
    assert stages_run(shell(project, "sh", "-c", repro)) == {"train", "evaluate", "export"}
    before = json.loads((project / "metrics/tgg.json").read_text())["losses"]
    assert list(pd.read_csv(project / "data/training.csv"))[4:] == ["val_zsl", "val_hm", "entropy"]
    shell(project, "tgg", "report")
    assert f"{before['entropy']:.4f}" in (project / "reports/report.html").read_text()

    edit(project / "mine.py", ".mean()", ".mean(7)")
    assert "error: mine.py, line " in shell(project, "dvc", "repro", fails=True)
    edit(project / "mine.py", ".mean(7)", ".mean() + 1")
    assert stages_run(shell(project, "dvc", "repro")) >= {"train", "evaluate"}
    after = json.loads((project / "metrics/tgg.json").read_text())["losses"]
    assert after == pytest.approx(before | {"entropy": before["entropy"] + 1}, abs=1e-3)

    def workspace():
        files = (project / name for name in ("params.yaml", "dvc.lock", "data/trained/model.json"))
        return shell(project, "git", "status", "--short"), [file.read_bytes() for file in files]

    sweep, was = sweep.replace("--seeds 3", "--seeds 1"), workspace()
    with subprocess.Popen(
        [sys.executable, "-m", *sweep.split()],
        cwd=project,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as killed:
        assert "Run 1 of 3" in killed.stderr.readline()
        time.sleep(1)
        os.killpg(killed.pid, signal.SIGKILL)
    assert workspace() == was
    said = shell(project, "sh", "-c", sweep)
    assert "Run 1 of" not in said and "Run 3 of 3" in said and workspace() == was
    table = (project / "reports/sweep/runs.tex").read_text()
    assert table in said and table.count(r"\\") == 4 and "train.losses.entropy.weight=0.1" in table
    runs = pd.read_csv(project / "reports/sweep/runs.csv")
    chosen = f"Validation chooses {runs['setting'][0]}."
    assert runs["val hm"].is_monotonic_decreasing and chosen in shell(project, "tgg", "compare")
    assert (project / "reports/sweep/curve.png").read_bytes().startswith(b"\x89PNG")
    shell(project, "dvc", "exp", "apply", runs["runs"][0])
    assert not list((project / ".dvc/tmp/sweeps").glob("tmp*"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-S lambda1=0,-1", "lambda1 is -1"),
        ("-S lamda1=0,1", 'Did you mean "lambda1"'),
        ("-S lambda1=", "needs a param and its values"),
        ("-S lambda1=0,1 --seeds 600", "the limit is 1,000"),
        ("-S train.losses.dual.weight=1", "train.losses.dual"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(flags, message, original, monkeypatch):
    monkeypatch.chdir(original)
    with pytest.raises(SystemExit, match=message):
        command(f"sweep {flags}")


def test_a_param_that_a_stage_reads_and_dvc_does_not_track_is_an_error(project):
    edit(project / "dvc.yaml", "lambda1, lambda2, train]", "lambda1, train]")
    said = shell(project, "dvc", "repro", "--single-item", "--force", "train", fails=True)
    assert 'stage "train" reads lambda2, which is not among its params' in said
    edit(project / "dvc.yaml", "params: [graph]", "params: [graph.kind]")
    said = shell(project, "dvc", "repro", "--single-item", "--force", "graph", fails=True)
    assert 'stage "graph" reads graph.' in said


def test_compare_gathers_seeds_and_says_what_cannot_be_paired(project, tmp_path, monkeypatch):
    def run(name, *params):
        shell(project, "dvc", "exp", "run", "evaluate", "-n", name, *(f"-S{own}" for own in params))
        return json.loads((project / "metrics/tgg.json").read_text())

    monkeypatch.chdir(project)
    with pytest.raises(tgg.TggError, match="no experiments on this commit"):
        tgg.compare()
    ours, theirs = [], []
    for seed in (0, 1):
        ours.append(run(f"ours-{seed}", f"seed={seed}", "train.offset=true"))
        theirs.append(run(f"bare-{seed}", "train.offset=false"))
    table = pd.read_csv(io.StringIO(tgg.compare(format="csv")), index_col="setting")
    assert table["runs"].to_dict() == {
        "train.offset=true": "ours-0 ours-1",
        "train.offset=false": "bare-0 bare-1",
    }
    hm = [np.mean([own["gzsl"]["hm"] for own in side]) for side in (ours, theirs)]
    bare = table.loc["train.offset=false"]
    assert [bare["hm"], bare["hm gap"]] == pytest.approx([hm[1], hm[1] - hm[0]], abs=1e-3)
    assert bare["hm gap low"] < bare["hm gap"] < bare["hm gap high"]
    assert "one seed" not in bare["verdict"]
    assert table["val hm"].is_monotonic_decreasing and table["val hm"].nunique() == 2
    # The reference is the first named, and the order is validation's.
    turned = pd.read_csv(io.StringIO(tgg.compare(["bare-0", "bare-1", "ours-0", "ours-1"], "csv")))
    assert list(turned["setting"]) == list(table.index)
    assert turned.set_index("setting")["verdict"]["train.offset=false"] == "the first"
    assert r"\toprule" in tgg.compare(format="latex") and "|--" in tgg.compare(format="markdown")
    assert "no seed in common" in tgg.compare(["ours-0", "bare-1"])
    assert 'of "HEAD", and is left out' in tgg.compare(["HEAD", "ours-0", "bare-0"])
    with pytest.raises(tgg.TggError, match='Did you mean "ours-1"'):
        tgg.compare(["ourss-1"])

    classes, samples = frames()
    fewer = write_custom(tmp_path / "fewer", classes, samples.iloc[:-1])
    run("fewer", f"source={fewer}")
    assert "their data differs" in tgg.compare(["bare-1", "fewer"])
    shutil.rmtree(project / ".dvc/cache")
    assert "not in DVC's cache" in (said := tgg.compare(["ours-0", "bare-0"]))
    assert f"{theirs[0]['gzsl']['hm']:.1f}" in said


def test_the_papers_preset_runs_and_the_default_undoes_it(project):
    def preset(name):
        return shell(project, "python", "-m", "tgg", "preset", name)

    preset("default")
    edit(project / "params.yaml", "# N: classes an episode, at most", "# my own note")
    before = (project / "params.yaml").read_text()
    assert "dataset: custom" in before and "Changed in params.yaml: nothing" in preset("default")
    said = preset("paper")
    assert "train.residual: true -> false" in said and "source" not in said
    assert "train.residual: false -> true" in preset("default")
    assert (project / "params.yaml").read_text() == before
    preset("paper")
    set_params(project, {"synthesizer.steps": 2, "train.steps": 2, "space.folds": 1})
    shell(project, "dvc", "repro", "evaluate")
    metrics = json.loads((project / "metrics/tgg.json").read_text())
    assert metrics["val"]["hm"] == metrics["val"]["network"]["hm"]


def test_another_clone_pulls_recomputes_nothing_and_would_get_the_same_bytes(project, tmp_path):
    shell(project, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    commit(project)
    shell(project, "dvc", "push")
    shell(tmp_path, "git", "clone", project, clone := tmp_path / "clone")
    shell(clone, "dvc", "pull")
    assert stages_run(shell(clone, "dvc", "repro")) == set()
    assert stages_run(shell(clone, "dvc", "repro", "--force", "--no-run-cache")) == set(STAGES)
    assert shell(clone, "git", "status", "--short") == ""


def test_a_queued_sweep_runs_in_parallel_with_one_thread_each(project):
    with (project / "stages/export.py").open("a") as file:
        file.write('    import torch\n\n    print("threads:", torch.get_num_threads())\n')
    commit(project)
    shell(project, "dvc", "exp", "run", "--queue", "--name", "sweep", "-S", "lambda1=0.1,2")
    shell(project, "env", "-u", "OMP_NUM_THREADS", "dvc", "exp", "run", "--run-all", "--jobs", "2")
    table = shell(project, "sh", "-c", documented("dvc exp show") + " --csv")
    (project / "table.csv").write_text(table)
    runs = pd.read_csv(project / "table.csv").dropna(subset="Experiment")
    assert sorted(runs["lambda1"]) == [0.1, 2]
    assert runs["val.network.loss"].nunique() == 2
    assert len(runs.columns) == 7
    assert "threads: 1" in shell(project, "dvc", "queue", "logs", "sweep-1")


def test_plots_and_edits_to_the_source(project, tmp_path):
    shell(project, "dvc", "plots", "show")
    page = (project / "dvc_plots/index.html").read_text()
    assert all(
        title in page for title in ("Training losses", "Accuracy of each class", "SRG convergence")
    )
    classes, samples = frames()
    set_params(
        project, {"source": str(source := write_custom(tmp_path / "edited", classes, samples))}
    )
    shell(project, "dvc", "repro", "fetch")
    write_custom(source, classes, samples.iloc[1:])
    assert stages_run(shell(project, "dvc", "repro", "fetch")) == {"fetch"}


def test_the_studies_and_the_report(project):
    options = {"seeds": 2, "trials": 2, "thresholds": [1.0], "lambdas": [], "dummies": []}
    options |= {"datasets": ["custom", "digits"], "lean": True}
    set_params(project, {f"studies.{k}": v for k, v in options.items()}, "studies/params.yaml")
    (project / "ridge.py").write_text(documented_method())
    edit(project / "studies/params.yaml", "methods: []", 'methods: ["ridge:Ridge"]')
    edit(project / "studies/ablations.py", 'steps": 100', 'steps": 2')
    edit(project / "studies/ablations.py", 'steps": 400', 'steps": 2')
    said = shell(project, "python", "-m", "tgg", "run", "--studies")
    assert stages_run(said) == {f"studies/dvc.yaml:{name}" for name in STUDIES}
    tables = {}
    for file in (project / "metrics/studies").iterdir():
        saved = pd.read_parquet(project / f"data/study_predictions/{file.stem}.parquet")
        for table in json.loads(file.read_text())["comparisons"]:
            tables[table["name"]] = table["runs"]
            assert set(saved[saved["table"] == table["name"]]["method"]) == set(table["runs"])
    metrics = json.loads((project / "metrics/tgg.json").read_text())
    ours, anchor = (runs[0] for runs in list(tables["trials"].values())[:2])
    assert (ours["zsl"], ours["val hm"]) == (metrics["zsl"], metrics["val"]["hm"])
    assert (anchor["zsl"], anchor["hm"]) == (metrics["baseline"]["zsl"], metrics["baseline"]["hm"])
    saved = pd.read_parquet(project / "data/study_predictions/baselines.parquet")
    for (method, seed), rows in saved.groupby(["method", "seed"]):
        rows = rows[rows["label"].isin(frames()[0]["name"][24:])]
        zsl = 100 * (rows["label"] == rows["zsl"]).groupby(rows["label"]).mean().mean()
        assert tables["baselines"][method][seed]["zsl"] == pytest.approx(zsl, abs=1e-3)
        assert tables["baselines"][method][seed]["val zsl"] > 0
    curve = {name: runs[0]["accuracy"] for name, runs in tables["learning_curve"].items()}
    assert curve["16 a class: GDA"] > curve["1 a class: GDA"] + 10
    page = (project / "reports/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count("<img") == page.count('src="data:image/png') == 3
    assert "our default" not in page
    rows = ["ridge:Ridge", "graph.threshold = 1.0", "As the paper", "digits ("]
    assert [row for row in rows if row not in page] == []
    assert r"\textbf" in (project / "reports/tables/parts.tex").read_text()
    shell(project, "python", "-m", "studies.page")
    assert "(learning_curve.png)" in (project / "docs/results.md").read_text()
    assert not stages_run(shell(project, "dvc", "repro"))  # The studies' files are not the user's.


def test_several_labels_run_through_every_stage(tmp_path):
    source = write_several(tmp_path / "source", *several_frames())
    shell(tmp_path, "tgg", "init", "project", "--source", source)
    said = shell(folder := tmp_path / "project", "tgg", "run")
    assert said.count("does not apply to several labels") == 7
    scores = json.loads((folder / "metrics/tgg.json").read_text())["several"]
    assert scores["seen"]["micro_f1"] > scores["micro_f1"] > scores["held_out"]["micro_f1"] > 35
    assert json.loads((folder / "metrics/srg.json").read_text())["zsl"] is None
    assert "micro F1" in (folder / "reports/report.html").read_text()
    trained, final = (tgg.load(folder / "data" / own)._classifier for own in ("trained", "model"))
    assert (len(trained.evidence.kept), (trained.counts == 0).sum()) == (480, 2)
    assert (len(final.evidence.kept), final.evidence.kept.marks.min()) == (600, 0)
    assert not stages_run(shell(folder, "dvc", "repro"))
