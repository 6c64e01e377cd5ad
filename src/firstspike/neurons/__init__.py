"""Spike coding, the plain simulations and the compiled kernels that equal them."""
