"""Energies that know the noise level, learned without chains and sampled by annealed Langevin dynamics."""
