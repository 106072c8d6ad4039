"""LogicalDefender: a rule as a few token vectors for a frozen Stable Diffusion."""
