# Each stage's deps are its inputs, then the modules that it imports.
# After changing imports, update those with: python -m tests.imports
stages:
  fetch:
    desc: Read the data set; test rows go to a file of their own
    cmd: python -m stages.fetch
    params: [dataset, source, seed, fetch]
    outs: [data/dataset, data/test.parquet, data/held_out.parquet]
    deps: ["${source}",  # code
      stages/__init__.py, stages/fetch.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/devices.py, tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py,
      tgg/base/limits.py, tgg/base/params_file.py, tgg/base/progress.py, tgg/base/settings.py,
      tgg/base/vectors.py, tgg/encoders/__init__.py, tgg/encoders/encoders.py,
      tgg/encoders/images.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py,
      tgg/protocol/folds.py, tgg/protocol/store.py, tgg/readers/__init__.py,
      tgg/readers/attributes.py, tgg/readers/custom.py, tgg/readers/digits.py,
      tgg/readers/download.py, tgg/readers/samples.py, tgg/readers/sources.py,
      tgg/readers/tables.py, tgg/readers/xlsa.py, tgg/readers/xlsa_source.py]

  words:
    desc: Look class names up in Numberbatch, if the graph or SRG is set to use it
    cmd: python -m stages.words
    params: [words, graph.kind, reconstruct.descriptions]
    outs: [data/words.parquet]
    deps: [data/dataset, "${words.source}",  # code
      stages/__init__.py, stages/words.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py, tgg/base/limits.py,
      tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py, tgg/base/settings.py,
      tgg/base/vectors.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py, tgg/protocol/folds.py,
      tgg/protocol/scores.py, tgg/protocol/store.py, tgg/readers/__init__.py,
      tgg/readers/download.py, tgg/readers/numberbatch.py, tgg/space/__init__.py,
      tgg/space/anchors.py, tgg/space/search.py, tgg/space/space.py, tgg/space/stored.py,
      tgg/space/whitening.py]

  space:
    desc: Choose and fit the whitening and the anchors
    cmd: python -m stages.space
    params: [seed, space]
    outs: [data/space]
    deps: [data/dataset,  # code
      stages/__init__.py, stages/space.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py, tgg/base/limits.py,
      tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py, tgg/base/settings.py,
      tgg/base/vectors.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py, tgg/protocol/folds.py,
      tgg/protocol/scores.py, tgg/protocol/store.py, tgg/space/__init__.py, tgg/space/anchors.py,
      tgg/space/search.py, tgg/space/space.py, tgg/space/stored.py, tgg/space/whitening.py]

  reconstruct:
    desc: Fit SRG and cluster its graph
    cmd: python -m stages.reconstruct
    params: [seed, reconstruct]
    outs: [data/srg]
    deps: [data/dataset, data/space, data/words.parquet,  # code
      stages/__init__.py, stages/reconstruct.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py, tgg/base/limits.py,
      tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py, tgg/base/settings.py,
      tgg/base/spreadsheet.py, tgg/base/vectors.py, tgg/graph/__init__.py, tgg/graph/class_graph.py,
      tgg/graph/pictures.py, tgg/graph/sources.py, tgg/protocol/__init__.py,
      tgg/protocol/dataset.py, tgg/protocol/folds.py, tgg/protocol/scores.py, tgg/protocol/store.py,
      tgg/space/__init__.py, tgg/space/anchors.py, tgg/space/search.py, tgg/space/space.py,
      tgg/space/stored.py, tgg/space/whitening.py, tgg/srg/__init__.py, tgg/srg/clusters.py,
      tgg/srg/fitting.py, tgg/srg/solver.py]

  srg:
    desc: Score SRG
    cmd: python -m stages.srg
    params: [srg]
    metrics: [metrics/srg.json: {cache: false}]
    deps: [data/dataset, data/srg, data/test.parquet,  # code
      stages/__init__.py, stages/srg.py, tgg/__init__.py, tgg/base/__init__.py, tgg/base/errors.py,
      tgg/base/files.py, tgg/base/layout.py, tgg/base/limits.py, tgg/base/params_file.py,
      tgg/base/progress.py, tgg/base/records.py, tgg/base/settings.py, tgg/base/vectors.py,
      tgg/graph/__init__.py, tgg/graph/class_graph.py, tgg/protocol/__init__.py,
      tgg/protocol/dataset.py, tgg/protocol/folds.py, tgg/protocol/scores.py, tgg/protocol/store.py,
      tgg/protocol/summary.py, tgg/space/__init__.py, tgg/space/anchors.py, tgg/space/search.py,
      tgg/space/space.py, tgg/space/stored.py, tgg/space/whitening.py, tgg/srg/__init__.py,
      tgg/srg/evaluation.py, tgg/srg/fitting.py, tgg/srg/solver.py]

  graph:
    desc: Build and draw the class graph
    cmd: python -m stages.graph
    params: [graph]
    outs: [data/graph]
    deps: [data/dataset, data/space, data/words.parquet, data/srg,  # code
      stages/__init__.py, stages/graph.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py, tgg/base/limits.py,
      tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py, tgg/base/settings.py,
      tgg/base/vectors.py, tgg/graph/__init__.py, tgg/graph/class_graph.py, tgg/graph/graph_file.py,
      tgg/graph/pictures.py, tgg/graph/sources.py, tgg/protocol/__init__.py,
      tgg/protocol/dataset.py, tgg/protocol/folds.py, tgg/protocol/scores.py, tgg/protocol/store.py,
      tgg/space/__init__.py, tgg/space/anchors.py, tgg/space/search.py, tgg/space/space.py,
      tgg/space/stored.py, tgg/space/whitening.py]

  synthesizer:
    desc: Train the conditional WGAN-GP
    cmd: python -m stages.synthesizer
    params: [seed, device, synthesizer]
    outs: [data/synthesizer]
    deps: [data/space,  # code
      stages/__init__.py, stages/synthesizer.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/devices.py, tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py,
      tgg/base/limits.py, tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py,
      tgg/base/settings.py, tgg/base/vectors.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py,
      tgg/protocol/folds.py, tgg/protocol/scores.py, tgg/protocol/store.py, tgg/space/__init__.py,
      tgg/space/anchors.py, tgg/space/search.py, tgg/space/space.py, tgg/space/stored.py,
      tgg/space/whitening.py, tgg/synthesis/__init__.py, tgg/synthesis/dummies.py,
      tgg/synthesis/gan.py]

  dummies:
    desc: Synthesize features for the unseen classes
    cmd: python -m stages.dummies
    params: [seed, dummies]
    outs: [data/dummies]
    metrics: [metrics/dummies.json: {cache: false}]
    deps: [data/space, data/synthesizer,  # code
      stages/__init__.py, stages/dummies.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py, tgg/base/limits.py,
      tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py, tgg/base/settings.py,
      tgg/base/vectors.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py, tgg/protocol/folds.py,
      tgg/protocol/scores.py, tgg/protocol/store.py, tgg/space/__init__.py, tgg/space/anchors.py,
      tgg/space/search.py, tgg/space/space.py, tgg/space/stored.py, tgg/space/whitening.py,
      tgg/synthesis/__init__.py, tgg/synthesis/dummies.py]

  train:
    desc: Train TGG on episodes, and calibrate it on validation
    cmd: python -m stages.train
    params: [seed, device, lambda1, lambda2, train]
    outs: [data/trained, data/validation.json, data/training.csv]
    deps: [data/dataset, data/space, data/graph, data/dummies,  # code
      stages/__init__.py, stages/train.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/devices.py, tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py,
      tgg/base/limits.py, tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py,
      tgg/base/settings.py, tgg/base/spreadsheet.py, tgg/base/vectors.py,
      tgg/classifier/__init__.py, tgg/classifier/calibration.py, tgg/classifier/classifier.py,
      tgg/classifier/model_file.py, tgg/classifier/transductive.py, tgg/graph/__init__.py,
      tgg/graph/class_graph.py, tgg/graph/graph_file.py, tgg/network/__init__.py,
      tgg/network/aggregation.py, tgg/network/edges.py, tgg/network/episodes.py, tgg/network/gcn.py,
      tgg/network/graph_kernel.py, tgg/network/inference.py, tgg/network/network.py,
      tgg/network/propagation.py, tgg/network/relation.py, tgg/network/revision.py,
      tgg/network/training.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py,
      tgg/protocol/few_shot.py, tgg/protocol/folds.py, tgg/protocol/scores.py,
      tgg/protocol/store.py, tgg/space/__init__.py, tgg/space/anchors.py, tgg/space/prototypes.py,
      tgg/space/search.py, tgg/space/space.py, tgg/space/stored.py, tgg/space/whitening.py]

  evaluate:
    desc: Score TGG
    cmd: python -m stages.evaluate
    params: [seed, device, shots, evaluate]
    outs: [data/predictions.parquet, data/per_class.csv, data/trade_off.csv]
    metrics: [metrics/tgg.json: {cache: false}]
    deps: [data/dataset, data/trained, data/validation.json, data/test.parquet,  # code
      stages/__init__.py, stages/evaluate.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/devices.py, tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py,
      tgg/base/limits.py, tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py,
      tgg/base/settings.py, tgg/base/spreadsheet.py, tgg/base/vectors.py,
      tgg/classifier/__init__.py, tgg/classifier/calibration.py, tgg/classifier/classifier.py,
      tgg/classifier/model_file.py, tgg/classifier/transductive.py, tgg/evaluation/__init__.py,
      tgg/evaluation/evaluation.py, tgg/evaluation/per_class.py, tgg/graph/__init__.py,
      tgg/graph/class_graph.py, tgg/network/__init__.py, tgg/network/aggregation.py,
      tgg/network/edges.py, tgg/network/episodes.py, tgg/network/gcn.py,
      tgg/network/graph_kernel.py, tgg/network/inference.py, tgg/network/network.py,
      tgg/network/propagation.py, tgg/network/relation.py, tgg/network/revision.py,
      tgg/network/training.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py,
      tgg/protocol/few_shot.py, tgg/protocol/folds.py, tgg/protocol/scores.py,
      tgg/protocol/store.py, tgg/protocol/summary.py, tgg/space/__init__.py, tgg/space/anchors.py,
      tgg/space/prototypes.py, tgg/space/search.py, tgg/space/space.py, tgg/space/whitening.py]

  export:
    desc: After scoring, fold the rows that we held out back into the model
    cmd: python -m stages.export
    outs: [data/model]
    deps: [data/dataset, data/trained, data/held_out.parquet, metrics/tgg.json,  # code
      stages/__init__.py, stages/export.py, tgg/__init__.py, tgg/base/__init__.py,
      tgg/base/devices.py, tgg/base/errors.py, tgg/base/files.py, tgg/base/layout.py,
      tgg/base/limits.py, tgg/base/params_file.py, tgg/base/progress.py, tgg/base/records.py,
      tgg/base/settings.py, tgg/base/vectors.py, tgg/classifier/__init__.py,
      tgg/classifier/calibration.py, tgg/classifier/classifier.py, tgg/classifier/extension.py,
      tgg/classifier/model_file.py, tgg/classifier/transductive.py, tgg/graph/__init__.py,
      tgg/graph/class_graph.py, tgg/network/__init__.py, tgg/network/aggregation.py,
      tgg/network/edges.py, tgg/network/episodes.py, tgg/network/gcn.py,
      tgg/network/graph_kernel.py, tgg/network/inference.py, tgg/network/network.py,
      tgg/network/propagation.py, tgg/network/relation.py, tgg/network/revision.py,
      tgg/network/training.py, tgg/protocol/__init__.py, tgg/protocol/dataset.py,
      tgg/protocol/few_shot.py, tgg/protocol/folds.py, tgg/protocol/scores.py,
      tgg/protocol/store.py, tgg/space/__init__.py, tgg/space/anchors.py, tgg/space/prototypes.py,
      tgg/space/search.py, tgg/space/space.py, tgg/space/whitening.py]

plots:
  - Training losses:
      x: step
      y: {data/training.csv: [classification, dual, kernel]}
      y_label: loss
  - Validation accuracy:
      x: step
      y: {data/training.csv: [val_zsl, val_hm]}
      y_label: accuracy, %
  - Accuracy of each class:
      template: bar_horizontal_sorted
      x: accuracy
      y: {data/per_class.csv: class}
  - Seen against unseen accuracy:
      x: unseen
      y: {data/trade_off.csv: seen}
  - SRG convergence:
      x: round
      y: {data/srg/convergence.csv: objective}
  - data/graph/graph.png
  - data/srg/clusters.png
