"""Projects: folders with git and DVC set up, which run the installed library."""
