"""Score a model with a judge of its own."""
