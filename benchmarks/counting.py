"""Count the nuclei of nih3t3 beside scikit-image's recipe of Otsu, distance peaks and watershed."""

import numpy as np
from common import parser, race, table
from PIL import Image
from scipy import ndimage
from skimage import feature, filters, measure, morphology, segmentation

import firstspike as fs
from firstspike.training.collections import pairs


def recipe(image, min_distance, least_area):
    objects = morphology.remove_small_objects(image > filters.threshold_otsu(image), max_size=least_area)
    distance = ndimage.distance_transform_edt(objects)
    peaks = np.zeros(image.shape, bool)
    peaks[tuple(feature.peak_local_max(distance, min_distance, labels=objects, exclude_border=False).T)] = (
        True
    )
    labels = segmentation.watershed(-distance, measure.label(peaks), mask=objects)
    return len(measure.regionprops_table(labels, image, ("area", "centroid", "intensity_mean"))["area"])


def ours(image):
    return len(fs.measure(fs.analyze(image, workers=1), image)["area"])


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=["test", "training"], default="test")
    options = arguments.parse_args()
    chosen = [
        p for p in pairs(options.data / "data", test=options.part == "test") if p.collection == "nih3t3"
    ]
    images = [pair.load()[0] for pair in chosen]
    truths = np.array(
        [len(np.unique(Image.open(p.path.parents[1] / "masks" / p.path.name))) - 1 for p in chosen]
    )
    methods = {"firstspike, no options": ours}
    for distance, area in (7, 0), (15, 100), (25, 100), (35, 300):
        name = f"Otsu and watershed, peaks {distance} px apart, objects over {area} px"
        methods[name] = lambda image, d=distance, a=area: recipe(image, d, a)
    rows = []
    for name, method in methods.items():
        errors = (np.array([method(image) for image in images]) - truths) / truths
        (seconds,) = race(lambda method=method: method(images[0]), rounds=3)
        rows.append([name, f"{np.abs(errors).mean():.1%}", f"{errors.mean():+.1%}", f"{seconds * 1000:.0f}"])
    table(["Method", "Mean count error", "Bias", "ms per image"], rows)
