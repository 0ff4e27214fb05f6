"""Accuracy, thresholds that hold, and labels in doubt, from arrays alone."""
