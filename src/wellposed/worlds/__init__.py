"""Scene samplers, renderers and ground truth, for making data and for judging. No engine imports this."""

FORMAT_VERSION = 1  # of data sets
MOST_PICTURES = 200_000
