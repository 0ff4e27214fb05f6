"""The labelling page and the prediction service. They use only the public names of `tgg`."""
