"""Data sets as values, their folds and their scores: what every method shares."""
