# A stage's deps are its data, then its script, then the packages that it imports.
stages:
  watch:
    desc: Note what DVC cannot see, such as encoders, and stop if a run would delete your files
    cmd: python -m stages.watch
    always_changed: true
    outs: [data/watched.json: {cache: false, persist: true},
      data/loss_files.json: {cache: false, persist: true}]

  fetch:
    desc: Read the data set; test rows go to a file of their own
    cmd: python -m stages.fetch
    params: [dataset, source, seed, fetch]
    outs: [data/dataset, data/test.parquet, data/held_out.parquet]
    deps: ["${source}", data/watched.json,
      stages/fetch.py, stages/__init__.py, tgg/__init__.py,
      tgg/core/base, tgg/core/writing, tgg/core/data, tgg/encoders, tgg/read]

  words:
    desc: Look class names up in Numberbatch, if the graph or SRG is set to use it
    cmd: python -m stages.words
    params: [words, graph.kind, reconstruct.descriptions]
    outs: [data/words.parquet]
    deps: [data/dataset, "${words.source}",
      stages/words.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/read]

  space:
    desc: Choose and fit the whitening and the anchors
    cmd: python -m stages.space
    params: [seed, space]
    outs: [data/space]
    deps: [data/dataset,
      stages/space.py, stages/__init__.py, tgg/__init__.py,
      tgg/core]

  reconstruct:
    desc: Fit SRG and cluster its graph
    cmd: python -m stages.reconstruct
    params: [seed, space, reconstruct]
    outs: [data/srg]
    deps: [data/dataset, data/space, data/words.parquet,
      stages/reconstruct.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/paper/graph, tgg/paper/srg]

  srg:
    desc: Score SRG
    cmd: python -m stages.srg
    params: [srg]
    metrics: [metrics/srg.json: {cache: false}]
    deps: [data/dataset, data/srg, data/test.parquet,
      stages/srg.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/paper/srg]

  graph:
    desc: Build and draw the class graph
    cmd: python -m stages.graph
    params: [graph]
    outs: [data/graph]
    deps: [data/dataset, data/space, data/words.parquet, data/srg,
      stages/graph.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/paper/graph]

  synthesizer:
    desc: Train the conditional WGAN-GP
    cmd: python -m stages.synthesizer
    params: [seed, device, synthesizer]
    outs: [data/synthesizer]
    deps: [data/space,
      stages/synthesizer.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/paper/synthesis]

  dummies:
    desc: Synthesize features for the unseen classes
    cmd: python -m stages.dummies
    params: [seed, dummies]
    outs: [data/dummies]
    metrics: [metrics/dummies.json: {cache: false}]
    deps: [data/space, data/synthesizer,
      stages/dummies.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/paper/synthesis]

  train:
    desc: Train TGG on episodes, and calibrate it on validation
    cmd: python -m stages.train
    params: [seed, device, space, lambda1, lambda2, train]
    outs: [data/trained, data/validation.json, data/training.csv, data/instance_graph.json]
    deps: [data/dataset, data/space, data/graph, data/dummies, data/loss_files.json,
      stages/train.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/encoders, tgg/paper/graph, tgg/paper/network, tgg/paper/synthesis,
      tgg/heads/classifier, tgg/heads/one/build, tgg/heads/several/build, tgg/heads/storage]

  evaluate:
    desc: Score TGG
    cmd: python -m stages.evaluate
    params: [seed, device, shots, evaluate]
    outs: [data/predictions.parquet, data/per_class.csv, data/trade_off.csv]
    metrics: [metrics/tgg.json: {cache: false}]
    deps: [data/dataset, data/trained, data/validation.json, data/test.parquet,
      stages/evaluate.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/encoders, tgg/paper/graph, tgg/paper/network, tgg/paper/synthesis,
      tgg/score/measures, tgg/heads/classifier, tgg/heads/one/build, tgg/heads/one/evaluation.py,
      tgg/heads/several/build, tgg/heads/storage]

  export:
    desc: After scoring, fold the rows that we held out back into the model
    cmd: python -m stages.export
    outs: [data/model: {persist: true}]
    deps: [data/dataset, data/trained, data/held_out.parquet, metrics/tgg.json,
      stages/export.py, stages/__init__.py, tgg/__init__.py,
      tgg/core, tgg/encoders, tgg/paper/graph, tgg/paper/network, tgg/paper/synthesis,
      tgg/heads/classifier, tgg/heads/one/build, tgg/heads/several/build, tgg/heads/storage]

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
