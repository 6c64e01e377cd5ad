"""Reading images as they are really saved, and writing masks."""
