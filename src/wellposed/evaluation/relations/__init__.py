"""The protocols of Liu et al. (2021), with its baselines. docs/evaluation.md has the method."""
