# What projects of the first layout were given, and the defaults that have changed since.
defaults:
  fetch.image_encoder: facebook/dinov2-small
  fetch.prompt: a photo of a NAME
given:
  dvc.yaml:
    fetch: [dataset, source, seed, fetch, '${source}', library.yaml, data/dataset, data/test.parquet, data/held_out.parquet]
    words: [words, graph.kind, reconstruct.descriptions, data/dataset, '${words.source}', library.yaml, data/words.parquet]
    space: [seed, space, data/dataset, library.yaml, data/space]
    reconstruct: [seed, reconstruct, data/dataset, data/space, data/words.parquet, library.yaml, data/srg]
    srg: [srg, data/dataset, data/srg, data/test.parquet, library.yaml, metrics/srg.json]
    graph: [graph, data/dataset, data/space, data/words.parquet, data/srg, library.yaml, data/graph]
    synthesizer: [seed, device, synthesizer, data/space, library.yaml, data/synthesizer]
    dummies: [seed, dummies, data/space, data/synthesizer, library.yaml, data/dummies, metrics/dummies.json]
    train: [seed, device, lambda1, lambda2, train, data/dataset, data/space, data/graph, data/dummies, library.yaml, data/trained, data/validation.json, data/training.csv]
    evaluate: [seed, device, shots, evaluate, data/dataset, data/trained, data/validation.json, data/test.parquet, library.yaml, data/predictions.parquet, data/per_class.csv, data/trade_off.csv, metrics/tgg.json]
    export: [data/dataset, data/trained, data/held_out.parquet, metrics/tgg.json, library.yaml, data/model]
  studies/dvc.yaml:
    seeds: [params.yaml, studies/params.yaml:studies.seeds, data/dataset, data/words.parquet, library.yaml, data/seeds]
    trials: [params.yaml, studies/params.yaml:studies.seeds, studies/params.yaml:studies.trials, data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer, data/trained, data/seeds, library.yaml, metrics/studies/trials.json]
    main_table: [params.yaml, studies/params.yaml:studies.seeds, studies/params.yaml:studies.datasets, data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer, data/trained, data/seeds, '${source}', '${words.source}', library.yaml, metrics/studies/main_table.json]
    baselines: [params.yaml, studies/params.yaml:studies.seeds, data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer, data/trained, data/seeds, library.yaml, metrics/studies/baselines.json]
    ablations: [params.yaml, studies/params.yaml:studies.seeds, data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer, data/trained, data/seeds, library.yaml, metrics/studies/ablations.json]
    few_shot: [params.yaml, studies/params.yaml:studies.seeds, data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer, data/trained, data/seeds, library.yaml, metrics/studies/few_shot.json]
    sensitivity: [params.yaml, studies/params.yaml:studies.seeds, studies/params.yaml:studies.thresholds, studies/params.yaml:studies.lambdas, studies/params.yaml:studies.dummies, data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer, data/trained, data/seeds, library.yaml, metrics/studies/sensitivity.json]
