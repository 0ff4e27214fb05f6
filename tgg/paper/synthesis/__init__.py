"""The WGAN-GP and its dummies."""
