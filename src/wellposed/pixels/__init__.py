"""The `pixels` engine: the energy model over pixels of Liu et al. (2021)."""
