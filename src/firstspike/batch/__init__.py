"""Whole folders, unattended: finding inputs, safe writing, reruns, and the segment and count jobs."""
