"""Measures rules: by a judge on the orchard, and by CLIP-T on any model."""
