"""A built model: its evidence, its recipe, and the terms of its score."""
