"""Whitening, anchors and prototypes."""
