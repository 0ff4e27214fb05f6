"""The parts of the score, a file each. docs/method.md gives their sum as one formula.

A term is fitted on a `Basis`. Called on `Queries`, it gives (rows, classes) in units of cosine.
"""
