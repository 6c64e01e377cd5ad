"""Fitting the surround's weights. Needs the `train` extra."""
