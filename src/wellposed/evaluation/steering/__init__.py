"""Whether steered pictures are as asked: on the orchard by its judge, and elsewhere by detectors."""
