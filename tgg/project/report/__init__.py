"""The report of a project's run."""
