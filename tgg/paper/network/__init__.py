"""The TGG network and its training, one part a file."""
