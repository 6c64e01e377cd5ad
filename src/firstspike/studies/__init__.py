"""Tools to check the paper, to compare methods, and to look inside the networks."""

from firstspike.scores import score
from firstspike.studies.baselines import otsu, pcnn, sauvola
from firstspike.studies.comparing import compare
from firstspike.studies.explaining import explain
from firstspike.studies.reproducing import reproduce
from firstspike.studies.simulating import simulate
from firstspike.studies.sweeping import sweep

__all__ = ["compare", "explain", "otsu", "pcnn", "reproduce", "sauvola", "score", "simulate", "sweep"]
