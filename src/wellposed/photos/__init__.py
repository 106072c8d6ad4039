"""The `photos` kind of model: it reads real pictures with pretrained detectors, and does not draw."""
