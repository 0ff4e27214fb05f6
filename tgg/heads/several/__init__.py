"""Several labels a row: one more head on the same evidence, which judges each label on its own.

docs/several-labels.md gives the formula.
"""
