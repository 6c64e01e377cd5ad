"""Cutting the same square from planes of any resolution."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Crop:
    matrix: np.ndarray  # 2 x 3, from a crop's (x, y) to the scene's
    side: int
    shape: tuple[int, ...]  # of the scene

    def of(self, plane: np.ndarray, method: int = cv2.INTER_LINEAR, cell: int = 1) -> np.ndarray:
        """The crop of a plane that covers the scene, one value per `cell` pixels. Beyond it, a mirror."""
        shrunk = (np.array(plane.shape[1::-1]) / self.shape[1::-1])[:, None]
        origin = self.matrix @ np.array([[cell / 2 - 0.5], [cell / 2 - 0.5], [1]])
        matrix = np.hstack([self.matrix[:, :2] * cell * shrunk, (origin + 0.5) * shrunk - 0.5])
        size, flags = (self.side // cell,) * 2, method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
