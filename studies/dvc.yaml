# The papers' experiments, on the data set that params.yaml selects.
#   All:  dvc repro studies/dvc.yaml        One:  dvc repro studies/dvc.yaml:ablations
# The outputs stay out of DVC's object store, or `dvc pull` would fail until every study had run.
vars: [../params.yaml]
stages:
  method_files:
    desc: Notice edits to the files of studies.methods
    wdir: ..
    cmd: python -m studies.method_files
    always_changed: true
    outs: [data/method_files.json: {cache: false}]
    deps: [tgg, stages/__init__.py, studies/__init__.py, studies/method_files.py]

  seeds:
    desc: Fit the default for the further seeds, once for all studies
    wdir: ..
    cmd: python -m studies.seeds
    params: [params.yaml: null, studies/params.yaml: [studies.seeds]]
    outs: [data/seeds: {cache: false}]
    deps: [data/dataset, data/words.parquet,
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/seeds.py]

  trials:
    desc: Mean and spread over seeds
    wdir: ..
    cmd: python -m studies.trials
    params: [params.yaml: null, studies/params.yaml: [studies.seeds, studies.trials]]
    outs: [metrics/studies/trials.json: {cache: false},
      data/study_predictions/trials.parquet: {cache: false}]
    deps: [data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer,
      data/trained, data/validation.json, data/seeds,
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/results.py, studies/trials.py]

  main_table:
    desc: Several data sets
    wdir: ..
    cmd: python -m studies.main_table
    params: [params.yaml: null, studies/params.yaml: [studies.seeds, studies.datasets]]
    outs: [metrics/studies/main_table.json: {cache: false},
      data/study_predictions/main_table.parquet: {cache: false}]
    deps: [data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer,
      data/trained, data/validation.json, data/seeds, "${source}", "${words.source}",
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/results.py, studies/main_table.py]

  baselines:
    desc: Your own methods, ESZSL, the nearest anchor, a softmax on the dummies, and SRG
    wdir: ..
    cmd: python -m studies.baselines
    params: [params.yaml: null, studies/params.yaml: [studies.seeds, studies.methods]]
    outs: [metrics/studies/baselines.json: {cache: false},
      data/study_predictions/baselines.parquet: {cache: false}]
    deps: [data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer,
      data/trained, data/validation.json, data/seeds, data/method_files.json,
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/results.py, studies/baselines.py]

  ablations:
    desc: Each part of TGG, each departure from the paper, and SRG's regularisations
    wdir: ..
    cmd: python -m studies.ablations
    params: [params.yaml: null, studies/params.yaml: [studies.seeds, studies.lean]]
    outs: [metrics/studies/ablations.json: {cache: false},
      data/study_predictions/ablations.parquet: {cache: false}]
    deps: [data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer,
      data/trained, data/validation.json, data/seeds,
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/results.py, studies/ablations.py]

  few_shot:
    desc: Few-shot as the paper does it, beside teaching a trained model
    wdir: ..
    cmd: python -m studies.few_shot
    params: [params.yaml: null, studies/params.yaml: [studies.seeds, studies.lean]]
    outs: [metrics/studies/few_shot.json: {cache: false},
      data/study_predictions/few_shot.parquet: {cache: false}]
    deps: [data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer,
      data/trained, data/validation.json, data/seeds,
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/results.py, studies/few_shot.py]

  learning_curve:
    desc: Accuracy against rows a class, beside the encoder alone, logistic regression and GDA
    wdir: ..
    cmd: python -m studies.learning_curve
    params: [params.yaml: null, studies/params.yaml: [studies.seeds, studies.lean]]
    outs: [metrics/studies/learning_curve.json: {cache: false},
      data/study_predictions/learning_curve.parquet: {cache: false}]
    deps: [data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer,
      data/trained, data/validation.json, data/seeds,
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/results.py, studies/learning_curve.py]

  sensitivity:
    desc: The graph's cropping, lambda1, lambda2 and the number of dummies
    wdir: ..
    cmd: python -m studies.sensitivity
    params: [params.yaml: null, studies/params.yaml: [studies.seeds, studies.thresholds, studies.lambdas, studies.dummies]]
    outs: [metrics/studies/sensitivity.json: {cache: false},
      data/study_predictions/sensitivity.parquet: {cache: false}]
    deps: [data/dataset, data/words.parquet, data/test.parquet, data/space, data/synthesizer,
      data/trained, data/validation.json, data/seeds,
      tgg, stages/__init__.py, studies/__init__.py, studies/runner.py,
      studies/results.py, studies/sensitivity.py]
