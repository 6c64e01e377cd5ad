"""Fitting the weights with which the skews of a picture vote for its foreground."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit

from firstspike.calibration.polarity import skews
from firstspike.calibration.survey import survey
from firstspike.training.mixture import Mixture
from firstspike.training.samples import damaged_crop
from firstspike.training.scenes.canvas import spread, waves

_RIDGE = 1e-4  # the skews are strongly correlated; this keeps their weights from cancelling each other


def _lay_on_desk(rng: Generator, page: np.ndarray) -> np.ndarray:
    """Surround a page with a dark desk, or with a lid that is brighter than the paper."""
    top, left, bottom, right = (rng.random(4) ** 2 * len(page) * spread(rng, 0.1, 0.8)).astype(int)
    side = len(page) + max(top + bottom, left + right)
    tone = rng.uniform(5, 0.6 * page.mean() + 5) if rng.random() < 0.75 else 252
    desk = (tone + spread(rng, 0.5, 6) * waves(rng, spread(rng, 1, 30), side)).clip(0, 255).astype(np.uint8)
    desk[top : top + len(page), left : left + len(page)] = page
    return cv2.GaussianBlur(desk[: top + len(page) + bottom, : left + len(page) + right], (0, 0), 0.5)


def examples(mixture: Mixture, count: int) -> np.ndarray:
    """The skews of pictures whose foreground is clear, signed so that it is bright."""
    rows: list[np.ndarray] = []
    while len(rows) < count:
        scene, zoom = mixture.pick()
        side = int(np.clip(zoom * min(scene.image.shape) * mixture.rng.uniform(0.7, 1.3), 128, 1024))
        image, truth, known = damaged_crop(mixture.rng, scene, side, zoom)
        if not 0.001 < truth[known].sum() / truth.size < 0.4 or known.mean() < 0.7:
            continue
        if scene.paper and mixture.rng.random() < 0.2:
            image = _lay_on_desk(mixture.rng, image)
        rows.append(
            skews(survey(image, float(image.min()), float(image.max()))) * (1 if scene.bright else -1)
        )
    return np.array(rows)


def fit_votes(signed_skews: np.ndarray) -> np.ndarray:
    """Logistic regression with no intercept, so that a negative gets exactly the opposite vote."""

    def loss(votes: np.ndarray) -> tuple[float, np.ndarray]:
        odds = signed_skews @ votes
        slope = -expit(-odds) @ signed_skews / len(odds) + 2 * _RIDGE * votes
        return float(np.logaddexp(0, -odds).mean() + _RIDGE * votes @ votes), slope

    return np.asarray(minimize(loss, np.zeros(signed_skews.shape[1]), jac=True).x, np.float32)
