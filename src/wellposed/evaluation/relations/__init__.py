"""The protocols of Liu et al. (2021), with its baselines. docs/results.md has the method."""
