"""The two papers: the class graph, the WGAN-GP, the TGG network, and SRG."""
