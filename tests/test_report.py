"""The report of a run, from outputs that are written by hand, and the pictures of graphs."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.made_up import quick, toy
from tests.pages import ODD_NAMES, Page
from tgg.core.base import layout
from tgg.core.data.store import write_dataset
from tgg.core.writing.files import write_json
from tgg.heads.one.build import pipeline
from tgg.heads.one.build.held_out import BASELINE
from tgg.heads.storage.model_file import write_model
from tgg.heads.storage.model_folder import ModelOutput
from tgg.paper.graph.drawing import class_drawing
from tgg.paper.graph.graph_file import write_graph
from tgg.paper.graph.instance_drawing import instance_drawing
from tgg.paper.graph.pictures import draw_graph, drawing_beside, graph_figure
from tgg.project.report.contents import gains_table
from tgg.project.report.page import write_report
from tgg.score.measures.per_class import per_class

NAMES = [*ODD_NAMES, *toy().dataset.names[len(ODD_NAMES) :]]


def ring(names):
    graph = nx.cycle_graph(names, nx.DiGraph)
    nx.set_edge_attributes(graph, 1.0, "weight")
    nx.set_node_attributes(graph, {name: at % 2 == 0 for at, name in enumerate(names)}, "seen")
    return graph


def instances(names, count):
    graph = nx.cycle_graph(count, nx.DiGraph)
    for node in graph:
        kind = "prototype" if node < len(names) else ["row", "dummy"][node % 2]
        graph.nodes[node].update({"class": names[node % len(names)], "kind": kind, "seen": True})
    return graph


def write_metrics(score, **more):
    pair = {"zsl": score, "hm": score}
    metrics = {"zsl": score, "gzsl": dict.fromkeys(["unseen", "seen", "hm", "area"], score)}
    metrics |= {"baseline": pair, "transductive": pair, "val": pair, "few_shot": {"1": score}}
    write_json(layout.TGG_METRICS, metrics | more)


def report():
    write_report()
    return Page(layout.REPORTS / "report.html")


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    write_dataset(layout.DATASET, replace(toy().dataset, names=NAMES))
    predictions = {"id": ["a", "b", "c"], "label": NAMES[:3], "gzsl": NAMES[1:3] + NAMES[2:3]}
    pd.DataFrame(predictions).to_parquet(layout.PREDICTIONS)
    write_metrics(61.0)


def test_the_hardest_class_and_what_it_is_taken_for():
    predictions = pd.DataFrame({"label": list("aabbbb"), "gzsl": list("aabcca")})
    assert per_class(predictions, {"a": True, "b": False}).to_numpy().tolist() == [
        ["b", "unseen", 4, 25.0, "c", 2],
        ["a", "seen", 2, 100.0, "", 0],
    ]


def test_it_opens_with_the_scores_the_encoder_and_the_notes(outputs):
    write_metrics(61.0, encoder={"zsl": 55.5, "hm": None})
    write_json(layout.VALIDATION, {"scores": {}, "notes": ["The network is off."]})
    report()
    opening = (layout.REPORTS / "report.html").read_text(encoding="utf-8").split("<h2")[0]
    for text in ("61.0%", "The encoder alone: 55.5%", "The network is off.", "&lt;script&gt;"):
        assert text in opening


def test_a_run_with_no_rows_says_that_nothing_was_measured(outputs):
    dataset = toy().dataset
    write_dataset(layout.DATASET, replace(dataset, train=dataset.train.take(slice(0))))
    pd.read_parquet(layout.PREDICTIONS)[:0].to_parquet(layout.PREDICTIONS)
    write_metrics(None)
    page = report()
    assert "There are no test rows" in page
    assert "0 seen, with 0 training rows" in page
    assert "td" not in page.tags


@pytest.mark.filterwarnings("error")
def test_names_in_any_script_are_text_in_both_graphs(outputs, caplog):
    draw_graph(layout.GRAPH / "graph.png", ring(ODD_NAMES), "猫")
    write_graph(layout.INSTANCE_GRAPH, instances(ODD_NAMES, 60))
    page = report()
    assert all(page.texts["text"].count(name) == 2 for name in ODD_NAMES)
    assert "60 of its 60 nodes" in page
    assert not caplog.records


def test_the_first_releases_picture_stands_in_for_a_drawing(outputs):
    draw_graph(picture := layout.GRAPH / "graph.png", ring(NAMES), "")
    drawing_beside(picture).unlink()
    assert [image["alt"] for image in report().images] == ["The class graph"]


@pytest.mark.filterwarnings("error")
def test_a_png_leaves_off_names_that_no_font_can_show(monkeypatch):
    monkeypatch.setattr("tgg.paper.graph.pictures.findSystemFonts", list)
    figure = graph_figure(class_drawing(ring(["猫", "кошка", "बिल्ली"]), "title"))
    figure.canvas.draw()
    assert [text.get_text() for text in figure.axes[0].texts] == ["title", "кошка"]


@pytest.mark.parametrize(("classes", "nodes"), [(1, 1), (2, 2), (4, 400), (90, 2_000)])
def test_the_instance_graph_shows_a_few_classes_with_their_names_clear_of_the_marks(classes, nodes):
    drawing = instance_drawing(instances([f"{at} {'long' * 9}" for at in range(classes)], nodes))
    points = np.array([mark[:2] for mark in drawing.marks])
    assert len(np.unique(points, axis=0)) == len(points)
    assert ((points > 0) & (points < [drawing.width, drawing.height])).all()
    assert len(drawing.labels) == len({mark.name for mark in drawing.marks}) == min(classes, 6)
    for x, y, text in drawing.labels:
        assert 11 <= y <= drawing.height
        assert not (abs(points - [x, y - 4]) < [3.2 * len(text), 9]).all(axis=1).any()


def test_the_page_lists_its_sections_and_gives_each_parts_gain(outputs):
    dataset = toy().dataset
    fitted = pipeline.fit(dataset, None, quick(train__switch_off=False))
    write_model(ModelOutput(layout.MODEL), fitted.classifier)
    write_json(layout.VALIDATION, {"parts": fitted.parts, "notes": fitted.notes})
    page = report()
    titles, links = ([text for text in page.texts[tag] if text.strip()] for tag in ("h2", "a"))
    assert len(titles) > 3 and "\n".join(titles) in "\n".join(links)
    baseline, *_, before, whole = (part["hm"] for part in fitted.parts[:1] + fitted.parts)
    assert (baseline, whole) == pytest.approx(
        (fitted.validation["baseline"]["hm"], fitted.validation["hm"]), abs=1e-3
    )
    assert f"The network is on. On validation it adds {whole - before:+.1f} points" in page
    assert "with the TGG network" in page
    # Rows of bare features cannot be judged, so their suspects are only mentioned.
    assert "may be wrong" not in page and "suspects.csv" in page


def test_the_hardest_classes_and_the_suspects_show_their_texts(outputs, capsys):
    dataset = toy().dataset
    labels = np.r_[9, dataset.train.labels[1:]]
    encoding = dataset.info.encoding.model_copy(update={"text_rows": True})
    info = dataset.info.model_copy(update={"encoding": encoding})
    dataset = replace(dataset, info=info, names=NAMES, train=replace(dataset.train, labels=labels))
    write_dataset(layout.DATASET, dataset)
    classifier = pipeline.fit(dataset, None, quick()).classifier
    write_model(ModelOutput(layout.MODEL), classifier)
    samples = {"id": ["a", dataset.train.ids[0]], "text": ["<i>hard", "<i>wrong"], "label": "猫"}
    Path("source").mkdir()
    pd.DataFrame(samples).to_csv("source/samples.csv", index=False)
    params = Path("params.yaml")
    params.write_text(re.sub(r"(?m)^source:.*", "source: source", params.read_text()))
    assert {"<i>hard", "<i>wrong"} <= set(report().texts["q"])
    first = pd.read_csv(layout.REPORTS / "suspects.csv").iloc[0]
    assert (first["id"], first["label"]) == (dataset.train.ids[0], NAMES[9])
    assert "Your labels: " in capsys.readouterr().out
    shutil.rmtree("source")
    assert "q" not in report().tags


def test_every_part_that_validation_can_choose_has_a_row():
    scores = {"weight": 0.5, "zsl": 50.0, "hm": 40.0, "seen_only": 60.0}
    parts = [scores | {"part": name} for name in ["baseline", *BASELINE]]
    assert len({row[0] for row in gains_table(parts).rows}) == len(parts)
