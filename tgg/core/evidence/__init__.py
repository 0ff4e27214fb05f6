"""All that a model has been told, as a value."""
