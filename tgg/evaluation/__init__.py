"""Scoring any method, and the baselines."""
