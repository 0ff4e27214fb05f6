"""The pipeline through the real dvc, in a copy of the repository, on a small custom data set."""

import json
import re
import shutil

import networkx as nx
import pandas as pd
import pytest

import tgg
from tests.made_up import QUICK, toy_frames, write_custom
from tests.projects import commit, copy_of_the_repository, set_params, shell, stages_run
from tests.test_repository import STAGES

HOSTILE = '<script>alert("$x$")</script>'


def frames():
    return [frame.replace("kind 30", HOSTILE) for frame in toy_frames()]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    source = write_custom(tmp_path_factory.mktemp("my data"), *frames())
    folder = copy_of_the_repository(tmp_path_factory.mktemp("project"))
    set_params(folder, QUICK | {"dataset": "custom", "source": str(source)})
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


def test_outputs_open_without_our_code(original):
    metrics = pd.json_normalize(json.loads((original / "metrics/tgg.json").read_text()))
    keys = "zsl gzsl.unseen gzsl.seen gzsl.hm gzsl.area few_shot.1 few_shot.3 transductive.zsl"
    keys += " transductive.hm log_loss baseline.zsl baseline.hm val.zsl val.hm"
    assert set(metrics) == set(keys.split())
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
    estimator = tgg.TGGClassifier(classes, params=QUICK).fit(train, train["label"])
    for predictor in (model, estimator):
        assert list(predictor.predict(test)) == list(predictions["gzsl"])
        assert list(predictor.predict(test, "unseen")) == list(predictions["zsl"])
    assert model.predict_proba(test) == pytest.approx(estimator.predict_proba(test), abs=1e-4)


def test_an_experiment_reruns_only_from_train_and_shows_a_change(project):
    output = shell(project, "dvc", "exp", "run", "-S", "lambda1=0.3")
    assert stages_run(output) == {"train", "evaluate", "export"}
    changed = json.loads(shell(project, "dvc", "metrics", "diff", "--json"))
    assert list(changed) == ["metrics/tgg.json"]
    assert changed["metrics/tgg.json"]["log_loss"]["diff"] != 0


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
    table = shell(project, "dvc", "exp", "show", "--csv", "--sort-by", "metrics/tgg.json:val.hm")
    (project / "table.csv").write_text(table)
    runs = pd.read_csv(project / "table.csv").dropna(subset="Experiment")
    assert sorted(runs["lambda1"]) == [0.1, 2]
    assert runs["log_loss"].nunique() == 2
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
    options = {"seeds": 2, "trials": 2, "thresholds": [1.0], "lambdas": [2.0], "dummies": [1]}
    options |= {"datasets": ["custom", "digits"]}
    set_params(project, {f"studies.{k}": v for k, v in options.items()}, "studies/params.yaml")
    ablations = project / "studies/ablations.py"
    ablations.write_text(re.sub(r'steps": \d00', 'steps": 2', ablations.read_text()))
    alone = shell(project, "dvc", "repro", "studies/dvc.yaml:trials")
    assert stages_run(alone) == {"studies/dvc.yaml:seeds", "studies/dvc.yaml:trials"}
    assert len(stages_run(shell(project, "python", "-m", "tgg", "run", "--studies"))) == 5
    trials = json.loads((project / "metrics/studies/trials.json").read_text())["comparisons"][0]
    metrics = json.loads((project / "metrics/tgg.json").read_text())
    assert trials["runs"]["TGG, our default"][0]["zsl"] == metrics["zsl"]
    page = (project / "reports/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count("<img") == page.count('src="data:image/png') == 5
    for row in (
        "TGG as printed",
        "Nearest anchor",
        "ESZSL",
        "lambda2 = 2.0",
        "As the paper",
        "digits (",
    ):
        assert row in page
    assert {path.suffix for path in (project / "reports/tables").glob("parts.*")} == {
        ".csv",
        ".md",
        ".tex",
    }
