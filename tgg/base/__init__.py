"""Settings, errors, files and small vector helpers."""
