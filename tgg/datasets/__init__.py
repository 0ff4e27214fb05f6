"""Readers of data sets and of the files that users bring."""
