"""Trains a small text-to-image pipeline from nothing, as the bundled orchard was."""
