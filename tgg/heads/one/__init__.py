"""The head for one label a row."""
