"""How often a clear object is kept that is unlike the discs around it, in shape, size or brightness."""

from collections import defaultdict
from itertools import product

import cv2
import numpy as np
from common import allow_overrides, parser, table

import firstspike as fs

SHAPES = ("disc", "large disc", "square", "rod", "fibre across the image", "speck of 5 pixels across")
BRIGHTNESSES = (1, 0.3, 0.1, 0.03)  # as a share of the discs'. It is always 6 to 20 times the noise.
DRAWS = 10


def stranger(rng, shape, side, radius):
    drawn, (y, x) = np.zeros((side, side), np.uint8), rng.integers(side // 4, 3 * side // 4, 2).tolist()
    width = max(3, radius // 2)
    match shape:
        case "square":
            drawn[y - radius : y + radius, x - radius : x + radius] = 1
        case "rod":
            cv2.line(drawn, (x, y), rng.integers(side, size=2).tolist(), 1, width)
        case "fibre across the image":
            drawn[y : y + width] = 1
        case _:
            large = min(int(radius * rng.uniform(3, 6)), side // 4)
            cv2.circle(drawn, (x, y), {"disc": radius, "large disc": large}.get(shape, 2), 1, -1)
    return drawn


def is_kept(rng, shape, brightness):
    side = int(rng.choice([100, 256, 512]))
    radius = int(rng.uniform(5, side / 9))
    drawn, light = stranger(rng, shape, side, radius), np.zeros((side, side), np.float32)
    room = cv2.distanceTransform(1 - drawn, cv2.DIST_L2, 5)
    for y, x in rng.integers(side, size=(rng.integers(2, 25), 2)).tolist():
        if room[y, x] > 1.2 * radius + 4:
            cv2.circle(light, (x, y), int(radius * rng.uniform(0.85, 1.15)), rng.uniform(0.7, 1), -1)
    light[drawn > 0] = brightness
    image = cv2.GaussianBlur(light, (0, 0), 0.7) + rng.normal(0, brightness / rng.uniform(6, 20), light.shape)
    return fs.analyze(image, workers=1).objects[drawn > 0].mean() > 0.5


if __name__ == "__main__":
    arguments = parser(__doc__)
    allow_overrides(arguments)
    arguments.parse_args()
    kept = defaultdict(list)
    for seed, (shape, brightness, _) in enumerate(product(SHAPES, BRIGHTNESSES, range(DRAWS))):
        result = is_kept(np.random.default_rng(seed), shape, brightness)
        kept[shape, brightness].append(result)
        kept["all", brightness].append(result)
    table(
        ["Kept, at a brightness of", *map(str, BRIGHTNESSES)],
        (
            [shape, *(f"{np.mean(kept[shape, one]):.0%}" for one in BRIGHTNESSES)]
            for shape in (*SHAPES, "all")
        ),
    )
