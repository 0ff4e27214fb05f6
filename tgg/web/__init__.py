"""The labelling page. It uses only the public names of `tgg`."""
