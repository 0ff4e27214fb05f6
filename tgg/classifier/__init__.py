"""A trained model: how it is fitted, calibrated, grown and saved."""
