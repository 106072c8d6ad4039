"""Measures a photo model on photographs with boxes and captions."""
