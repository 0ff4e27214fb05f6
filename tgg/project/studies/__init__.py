"""What the studies share: baselines, users' own methods, and paired differences."""
