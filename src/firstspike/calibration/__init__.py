"""What is measured of an image before a network fires on it."""
