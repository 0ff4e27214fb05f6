"""Rows to train on, to classify or to score: features, photos and texts."""
