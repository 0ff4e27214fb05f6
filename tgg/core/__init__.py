"""What every package builds on: settings, files, data sets, evidence and the whitened space."""
