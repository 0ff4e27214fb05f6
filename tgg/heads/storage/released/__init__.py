"""Everything that opens earlier releases' models and pickles."""
