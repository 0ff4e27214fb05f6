"""Score the trained TGG on the test rows."""

import numpy as np
import pandas as pd

from stages import run
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.scores import rounded, trade_off_curve
from tgg.core.data.store import read_classes, read_rows
from tgg.core.data.summary import NO_SCORES, copies_metric, several_summary, tgg_summary
from tgg.core.writing.files import atomic, read_json, write_csv, write_json
from tgg.heads.one.evaluation import evaluate, network_alone
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.heads.storage.model_file import read_model
from tgg.score.measures.per_class import per_class


def main(settings: Settings) -> None:
    info, names, _ = read_classes(layout.DATASET)
    classifier = read_model(layout.TRAINED, settings.device)
    test = read_rows(layout.TEST, names)
    result = evaluate(classifier, test, settings.shots, settings.evaluate.draws, settings.seed)
    ranking = result.ranking
    # With no unseen class at all, the ranking's index is -1.
    name_of = np.array([*names, None], object)
    predictions = pd.DataFrame(
        {
            "id": test.ids,
            "label": name_of[test.labels],
            "zsl": name_of[ranking.unseen_index[:, 0]],
            "gzsl": name_of[ranking.among_all(result.offset)[:, 0]],
        }
    )
    with atomic(layout.PREDICTIONS) as draft:
        predictions.to_parquet(draft, index=False)
    classes = per_class(predictions, dict(zip(names, ranking.seen.tolist(), strict=True)))
    write_csv(layout.PER_CLASS, list(classes), classes.itertuples(index=False))
    curve = trade_off_curve(ranking, test.labels)
    write_csv(layout.TRADE_OFF, ["unseen", "seen"], curve.round(3).tolist())
    validation = read_json(layout.VALIDATION)  # The first release wrote the scores alone.
    with_network = (
        read_model(layout.NETWORK, settings.device) if layout.NETWORK.exists() else classifier
    )
    network = network_alone(with_network, test, validation.get("network_offset", 0))
    metrics = result.metrics | {"network": network, "val": validation.get("scores", validation)}
    losses = dict.fromkeys(["classification", "dual", "kernel"]) | validation.get("losses", {})
    metrics = rounded(metrics) | {"losses": losses}
    write_json(layout.TGG_METRICS, metrics | copies_metric(info))
    print(tgg_summary(info, metrics, validation.get("notes", [])))


def several(_settings: Settings) -> None:
    from tgg.score.measures.label_scores import by_kind, each_label  # Imports scikit-learn.

    info, names, _ = read_classes(layout.DATASET)
    model, test = read_model(layout.TRAINED), read_rows(layout.TEST, names)
    assert isinstance(model, SeveralLabels)
    truth, shares = test.marked > 0, model.probabilities(test.features, model.everyone)
    given = model.decision(shares, model.everyone)[0]
    cells = {"id": test.ids, "labels": model.cells(truth), "prediction": model.cells(given)}
    with atomic(layout.PREDICTIONS) as draft:
        pd.DataFrame(cells | {"probabilities": list(shares)}).to_parquet(draft, index=False)
    labels = each_label(names, truth, shares, given)
    # `dvc plots` shows the first two columns, of which the second is then F1.
    lines = ([label["name"], label["f1"], *list(label.values())[1:]] for label in labels)
    write_csv(layout.PER_CLASS, ["class", "accuracy", *list(labels[0])[1:]], lines)
    write_csv(layout.TRADE_OFF, ["unseen", "seen"], [])
    scores = by_kind(labels, model.counts > 0) | {"val": read_json(layout.VALIDATION)["scores"]}
    write_json(layout.TGG_METRICS, {"several": scores} | NO_SCORES | copies_metric(info))
    print(several_summary(info, scores))


if __name__ == "__main__":
    run(main, several)
