"""Changes a picture: plans what moves, and then retouches the pixels."""
