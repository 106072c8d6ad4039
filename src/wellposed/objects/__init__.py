"""The `objects` engine: it reads a picture into objects, samples where they go, and paints them."""
