studies:
  seeds: 3  # seeds for each row of a table, counting up from the main seed
  trials: 10  # seeds for the trials, as in the TGG paper
  methods: []  # your own baselines, as ["module:Class"] with the quotes
  lean: false  # keep only the main rows of ablations, few_shot and learning_curve
  datasets: []  # the main table's, read from source; empty is the selected one
  thresholds: [0.25, 0.5, 0.75, 1.0]  # values of graph.threshold to try
  lambdas: [0.1, 2.0]  # values of lambda1, and of lambda2, to try
  dummies: [1, 10, 400]  # values of dummies.count to try
