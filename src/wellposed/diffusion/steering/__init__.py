"""Relations in a frozen Stable Diffusion, by energies on its cross-attention."""
