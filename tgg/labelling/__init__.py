"""Labelling a pile in rounds: the file of labels, and the model that follows it."""
