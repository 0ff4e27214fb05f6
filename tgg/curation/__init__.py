"""Which rows are worth a person's time: to label, to name or to check."""
