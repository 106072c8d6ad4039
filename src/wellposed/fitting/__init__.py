"""The one training scaffold: the run folder, the loop, checkpoints and processes."""
