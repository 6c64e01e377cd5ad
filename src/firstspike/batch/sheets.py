"""What becomes of a scan in a PDF: layers, pure black and white, cleaned grey, or nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firstspike.api import Analysis, analyze
from firstspike.batch.planes import Settings, inked
from firstspike.files.picture import PdfPages, Picture, check_size
from firstspike.models.adaptive import Adaptive
from firstspike.scans.cleaning import cleaned
from firstspike.scans.layers import Layers, layered
from firstspike.scans.upscaling import enlarged, factor_for, for_enlarged

HIGH_RISK = 0.25  # an F-measure under 75


class Sheet(NamedTuple):
    analysis: Analysis  # of the mask that was, or would have been, written
    result: Layers | np.ndarray | None  # None if the scan was left as it was
    reason: str = ""  # for that


def _at_larger_size(
    plane: np.ndarray, analysis: Analysis, settings: Settings, workers: int
) -> tuple[np.ndarray, Analysis]:
    """The plane and its analysis at the size that its strokes need, or that the user asked for."""
    factor = settings.upscale or (1 if settings.grey else factor_for(plane, analysis))
    if factor == 1:
        return plane, analysis
    shape = tuple(factor * length for length in plane.shape[:2])
    check_size(shape, settings.most_pixels, f"at {factor} times its size, it")
    model = for_enlarged(settings.model, factor)
    if isinstance(model, Adaptive) and analysis.kind != "picture":
        model = replace(model, foreground=analysis.foreground, kind=analysis.kind or model.kind)
    larger = enlarged(plane, factor)
    return larger, analyze(larger, model, rgb=larger.ndim == 3, workers=workers)


def add_sheet(
    pages: PdfPages, picture: Picture, plane: np.ndarray, analysis: Analysis, settings: Settings, workers: int
) -> Sheet:
    """Put one plane of `picture` into the PDF."""
    forced = settings.bitonal or settings.grey or settings.ink != "keep"
    if not forced and analysis.kind == "picture":
        pages.keep(picture, plane)
        return Sheet(analysis, None, "it is all picture")
    larger, final = _at_larger_size(plane, analysis, settings, workers)
    if not forced and (final.risk or 0) > HIGH_RISK:
        pages.keep(picture, plane)
        return Sheet(final, None, "black and white might lose some of it")
    result: Layers | np.ndarray
    if forced:
        result = (
            cleaned(larger, final) if settings.grey else inked(final.mask, final.foreground, settings.ink)
        )
    else:
        result = layered(plane, analysis, final.mask)
    if pages.put(picture, plane, result, may_grow=forced):
        return Sheet(final, result)
    return Sheet(final, None, "converting would make it larger")
