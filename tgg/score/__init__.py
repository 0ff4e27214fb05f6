"""How well a model does, as figures and as pages."""
