"""Comparing DVC experiments, and the settings to run them with."""
