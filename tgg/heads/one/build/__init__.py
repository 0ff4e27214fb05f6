"""Choosing a recipe on held-out rows, and building and growing a classifier by it."""
