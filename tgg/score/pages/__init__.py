"""Self-contained pages and summaries of scores."""
