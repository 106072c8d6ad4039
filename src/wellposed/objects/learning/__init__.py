"""Training an `objects` model from pictures and sentences alone."""
