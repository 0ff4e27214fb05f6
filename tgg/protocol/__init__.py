"""Data sets as values, folds and scores: what every method shares."""
