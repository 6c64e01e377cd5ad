"""Noticing that a page is mostly photograph, which a black and white copy would spoil."""

import cv2
import numpy as np

DOUBT = "it is mostly photograph, which black and white spoils"
_BLOCKS, _SIDE = 16, 48  # per side of the page, and samples per side of a block
_PAPER_TONE = 0.8  # of the page's brightest paper
_FAINTEST_PRINT = 0.15  # of the block's own paper
_BARE = 0.3  # of the way from paper to ink: half of a printed block is brighter than this
_MOST = 0.38  # of the blocks; a photograph's highlights pass for paper
_MOST_IN_NEGATIVE = 0.15  # white print on black is rare, so it must be plain


def _tone_share(blocks: np.ndarray) -> float:
    """A block of a document is bright paper, or paper in any light with marks on it. The rest is tone."""
    ink, middle, paper = (blocks[:, int(share * _SIDE**2)] for share in (0.02, 0.5, 0.85))
    bright = middle >= _PAPER_TONE * np.quantile(paper, 0.9)
    printed = (paper - ink > _FAINTEST_PRINT * paper) & (paper - middle < _BARE * (paper - ink))
    return float(np.mean(~bright & ~printed))


def is_photograph(page: np.ndarray) -> bool:
    """Whether it is a document neither as it stands nor as a negative."""
    stride = max(min(page.shape) // (_BLOCKS * _SIDE), 1)
    samples = cv2.resize(page[::stride, ::stride].astype(np.float32), (_BLOCKS * _SIDE,) * 2)
    blocks = np.sort(samples.reshape(_BLOCKS, _SIDE, _BLOCKS, _SIDE).swapaxes(1, 2).reshape(_BLOCKS**2, -1))
    return _tone_share(blocks) > _MOST and _tone_share(blocks.max() - blocks[:, ::-1]) > _MOST_IN_NEGATIVE
