"""The papers' experiments, as a DVC pipeline of their own."""
