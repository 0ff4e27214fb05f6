"""The class graph, and pictures of graphs."""
