"""Judges and the protocols that use them."""
