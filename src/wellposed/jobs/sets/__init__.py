"""The parts of a synthetic data set: its plan, splits, captions, pictures and files."""
