"""Settings, errors, limits and small helpers for vectors."""
