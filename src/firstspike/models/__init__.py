"""Models: each is calibrated once on an image, then applied tile by tile."""
