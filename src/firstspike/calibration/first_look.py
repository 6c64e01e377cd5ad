"""The first look at one plane or several: what kind of image it is, and what lies where."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from firstspike.calibration.summary import Summary
from firstspike.neurons import look
from firstspike.neurons.look import Impression, Learned
from firstspike.tiling import Region, shape_of

_MOST_PLANES = 4  # of a stack that vote
OUTSIDE, PICTURES, BOXES = range(3)


@dataclass(frozen=True, eq=False)
class Maps:
    """Coarse chances of OUTSIDE the field, of PICTURES and of BOXES, stretched over a plane."""

    chances: np.ndarray  # (rows, columns, 3) float32
    shape: Sequence[int]  # of the plane

    def over(self, region: Region, spacing: float) -> np.ndarray:
        """The chances in a region of the plane, one for every `spacing` pixels."""
        steps = np.array(self.chances.shape[:2]) / self.shape
        top, left = (np.array([part.start for part in region]) + spacing / 2) * steps - 0.5
        matrix = np.array([[spacing * steps[1], 0, left], [0, spacing * steps[0], top]])
        size = [int(np.ceil(length / spacing)) for length in shape_of(region)[::-1]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self.chances, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


class FirstLook:
    def __init__(self, planes: Sequence[Summary], views: Learned, miniature: Learned) -> None:
        self.planes, self.views = planes, views
        self.fired = [look.fire_miniature(plane.miniature, miniature) for plane in planes]

    @cached_property
    def voters(self) -> list[int]:
        """A stack is judged by a few planes from its more varied half, as a volume's ends are empty."""
        varied = np.argsort([-float(one.miniature[..., 0].std()) * one.cells.step for one in self.planes])
        half = varied[: -(-len(varied) // 2)]
        return list(half[:: -(-len(half) // _MOST_PLANES)])

    def impression(self) -> Impression:
        voters = self.voters
        views = [view for index in voters for view in self.planes[index].views()]
        return look.impression(
            views, [self.fired[index] for index in voters], self.planes[0].miniature_level, self.views
        )

    def chances(self, bright: bool) -> list[np.ndarray]:
        """Each plane's maps."""
        return [look.maps_of(fired, bright) for fired in self.fired]
