"""Synthetic pictures with known truth. Their variety decides how well the weights travel."""
