"""Which rows of a pile are worth a person's time."""
