"""Stable Diffusion: loading and sampling it, and the rules that it can be taught."""
