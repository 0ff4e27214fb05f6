"""From a source to a checked data set, with its test rows apart."""
