"""Scene samplers, renderers and ground truth, for making data and for judging. No engine imports this."""
