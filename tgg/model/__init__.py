"""What Python users hold: `fit`, `Model` and the estimator."""
