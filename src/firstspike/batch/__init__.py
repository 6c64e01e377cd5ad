"""Whole folders, unattended: planning, safe writing, reruns, and the two jobs that they serve."""
