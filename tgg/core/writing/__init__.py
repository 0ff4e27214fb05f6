"""The one way to write files."""
