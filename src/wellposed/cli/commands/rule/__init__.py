"""Learn a rule from photos, for Stable Diffusion.

Example: wellposed rule info hang.safetensors
"""
