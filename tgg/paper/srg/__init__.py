"""Shared reconstruction graph pursuit (SRG)."""
