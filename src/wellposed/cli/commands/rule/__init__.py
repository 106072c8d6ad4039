"""Learn a rule from photos, for Stable Diffusion."""
