"""Images and text to vectors, and their cache."""
