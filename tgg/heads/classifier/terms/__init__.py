"""The parts of the score, a file each. catalogue.py lists them, and docs/method.md adds them up."""
