"""Parting a page into 1-bit ink and the patches that keep their tones: pictures and meaningful colour."""

from typing import NamedTuple

import cv2
import numpy as np
import scipy  # its subpackages are slow to import, and load on first use

from firstspike.api import Analysis
from firstspike.pixels import to_grey
from firstspike.scans.background import (
    disc,
    grown,
    in_8_bits,
    marked,
    resized,
    shrunk,
    stretched,
    stroke_width,
)
from firstspike.scans.colour import coloured, plain_paper
from firstspike.scans.pictures import boxed, pictures_in

_BLOCK = 8  # pixels. Patches begin on JPEG's grid, where coding a JPEG again loses least.
_CELLS = 2, 6  # the least and the most pixels along a cell of the grid on which colour is found
# Colour is a picture, and no pen or highlighter, once thicker than this share of the page and these cells.
_BROAD = 0.04, 18
_PART_OF_WORD, _PART_OF_PAGE = (
    0.15,
    0.4,
)  # with this share of its ink coloured, all of its ink keeps its tones
_WHITE = 0.95  # of the paper's brightness: grain that is lighter becomes white
_GAP = 4  # blocks; a white stretch as short as this costs less than one more patch


class Patch(NamedTuple):
    """Grey or RGB pixels, and the rows and columns of the page that they belong in."""

    region: tuple[slice, slice]
    pixels: np.ndarray


class Layers(NamedTuple):
    """A page as it is drawn: white, then the patches, then black wherever `mask` is False."""

    mask: np.ndarray  # it may have a whole multiple of the page's rows and columns
    patches: list[Patch]
    shape: tuple[int, ...]  # the page's rows and columns

    def drawn(self) -> np.ndarray:
        """As a viewer shows it, in RGB at the size of the page."""
        page = np.full((*self.shape, 3), 255, np.uint8)
        for region, pixels in self.patches:
            page[region] = np.atleast_3d(pixels)
        ink = cv2.resize(in_8_bits(self.mask), self.shape[::-1], interpolation=cv2.INTER_AREA)
        return np.minimum(page, ink[..., None])


def _in_whole_words(colour: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """A word that is half in its own pale colour and half in black is hard to read."""
    words, last = scipy.ndimage.label(grown(ink, 1))
    if np.count_nonzero(colour & ink) > _PART_OF_PAGE * np.count_nonzero(ink):
        return colour | (words > 0)
    chosen = np.bincount(words[colour & ink], minlength=last + 1) > _PART_OF_WORD * np.bincount(
        words[ink], minlength=last + 1
    )
    return colour | chosen[words]


def _colour_in(
    scan: np.ndarray, analysis: Analysis, pictures: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where there are coloured marks, where there are areas of colour, and a miniature of the plain paper."""
    ink, field = analysis.objects & ~pictures, marked(analysis.field, scan.shape, unknown=True)
    cell = float(np.clip(stroke_width(ink), *_CELLS))
    paper = plain_paper(scan, ink, field & ~pictures)
    colour = coloured(scan, paper, ink, cell)
    colour &= resized(field & ~pictures, colour.shape)
    if not colour.any():
        return np.zeros_like(ink), np.zeros_like(ink), paper
    joined = cv2.morphologyEx(colour.view(np.uint8), cv2.MORPH_CLOSE, disc(2))
    # A block of coloured writing is no area: paper shows between its strokes.
    strokeless = cv2.morphologyEx(scan, cv2.MORPH_CLOSE, np.ones((round(3 * cell) | 1,) * 2, np.uint8))
    solid = joined.view(bool) & coloured(strokeless, paper, np.zeros_like(ink), cell)
    solid = cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_CLOSE, disc(2))
    thickness = 2 * cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    thick = thickness > max(_BROAD[0] * max(colour.shape), _BROAD[1])
    areas = boxed(grown(joined.view(bool), 2), thick)
    marks = _in_whole_words(joined.view(bool) & ~areas, (shrunk(ink * np.uint8(255), cell) > 40) & ~areas)
    return resized(grown(marks, 1), ink.shape), resized(areas, ink.shape), paper


def _regions(area: np.ndarray) -> list[tuple[slice, slice]]:
    """A few rectangles of whole blocks that do not overlap, and that cover `area`."""
    rows, columns = area.shape
    padded = np.pad(area, ((0, -rows % _BLOCK), (0, -columns % _BLOCK)))
    blocks = shrunk(padded * np.uint8(255), _BLOCK) > 0
    boxes = blocks | cv2.morphologyEx(blocks.view(np.uint8), cv2.MORPH_CLOSE, disc(_GAP)).view(bool)
    while not np.array_equal(larger := boxed(boxes, boxes), boxes):
        boxes = larger
    return [
        np.s_[
            down.start * _BLOCK : min(down.stop * _BLOCK, rows),
            across.start * _BLOCK : min(across.stop * _BLOCK, columns),
        ]
        for down, across in scipy.ndimage.find_objects(scipy.ndimage.label(boxes)[0])
    ]


def layered(pixels: np.ndarray, analysis: Analysis, mask: np.ndarray) -> Layers:
    """The layers of one plane, grey or RGB. `mask` is that of the analysis, or one made at a larger size.

    Pictures are kept as they were scanned. Coloured marks are kept on whitened paper.
    """
    scan, dark = in_8_bits(pixels), analysis.foreground == "dark"
    tones = as_scanned = pictures_in(to_grey(scan if dark else ~scan), analysis)
    shown = scan
    if scan.ndim == 3:
        marks, areas, paper = _colour_in(scan if dark else ~scan, analysis, as_scanned)
        as_scanned = as_scanned | areas
        tones = as_scanned | marks
        if dark and marks.any():
            whitened = cv2.divide(scan, np.maximum(stretched(paper, scan.shape), 1), scale=255 / _WHITE)
            shown = np.where(as_scanned[..., None], scan, whitened)
    if not tones.any():
        return Layers(mask, [], tones.shape)
    patches = []
    for region in _regions(tones):
        # On a dark page a patch is shown whole, because white around its marks would leave a seam.
        kept = tones[region] | (not dark)
        patch = shown[region].copy()
        patch[~kept] = 255
        patches.append(Patch(region, patch))
        tones[region] = kept
    return Layers(mask | resized(tones, mask.shape), patches, tones.shape)
