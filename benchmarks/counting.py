"""Object F and count error per set, and the speed from image to table, beside scikit-image and a U-Net.

A found and a true object match if they share over half of their union. Object F is 200 x matches / (found +
true), and the count error is |found - true| / true. Both are means over a set's images. firstspike gets the
image alone, and a volume's spacing. The peer is also told the side and the usual diameter, and the best of
its recipes is picked with hindsight for each set.
"""

from itertools import pairwise, product

import numpy as np
import tifffile
from common import PARTS, allow_overrides, parser, race, table
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from scipy import ndimage
from skimage import feature, filters, measure, segmentation

import firstspike as fs
from firstspike.pixels import to_grey
from firstspike.scores import object_f
from firstspike.training.collections import TRAINING_VOLUMES

EMBRYO_SPACING = (2.0, 0.8, 0.8)  # micrometres

# A threshold, the smoothing's sigma and the least distance between peaks. The last two are in diameters.
RECIPES = list(product([filters.threshold_otsu, filters.threshold_li], [0.04, 0.1], [0.3, 0.5]))


def read(path):
    if path.suffix == ".tif":
        return tifffile.imread(path)
    with Image.open(path) as image:
        return np.array(image)


def labelled_sets(data, test):
    """Each set's name, its spacing if it has volumes, and the paths of its images and their labels."""
    for group in "nuclei", "objects", "volumes":
        for folder in sorted(path for path in (data / group).iterdir() if path.is_dir()):
            truths = folder / "labels" if (folder / "labels").is_dir() else folder / "masks"
            by_stem = {path.stem: path for path in truths.iterdir()}
            chosen = [
                (path, by_stem[path.stem])
                for index, path in enumerate(sorted((folder / "images").iterdir()))
                if test in (None, index >= TRAINING_VOLUMES if group == "volumes" else index % 3 == 2)
            ]
            yield folder.name, EMBRYO_SPACING if group == "volumes" else None, chosen


def scores(found, truth):
    """Object F, and the count error in percent."""
    counted, true = (np.count_nonzero(np.bincount(labels.ravel())[1:]) for labels in (found, truth))
    return object_f(found, truth), 100 * abs(counted - true) / true


def hints(image, truth):
    """The grey image with its objects bright, and their usual diameter in pixels of a plane."""
    grey = (to_grey(image) if image.ndim > truth.ndim else image).astype(np.float32)
    areas = np.array(
        [
            np.bincount(plane.ravel(), minlength=truth.max() + 1)
            for plane in truth.reshape(-1, *truth.shape[-2:])
        ]
    )
    widest = areas.max(0)[1:]
    bright = grey[truth > 0].mean() > grey[truth == 0].mean()
    return grey if bright else grey.max() - grey, 2 * np.sqrt(np.median(widest[widest > 0]) / np.pi)


def peer(grey, diameter, spacing, threshold, smoothing, apart):
    steps = np.ones(2) if spacing is None else np.divide(spacing, spacing[-1])
    smooth = filters.gaussian(grey, smoothing * diameter / steps)
    objects = smooth > threshold(smooth)
    distance = ndimage.distance_transform_edt(objects, steps)
    footprint = np.ones(2 * np.ceil(apart * diameter / steps).astype(int) + 1, bool)
    places = feature.peak_local_max(
        distance, footprint=footprint, threshold_abs=diameter / 8, exclude_border=False
    )
    peaks = np.zeros(grey.shape, bool)
    peaks[tuple(places.T)] = True
    return segmentation.watershed(-distance, measure.label(peaks), mask=objects)


def quality(sets, model, with_peer):
    rows = []
    for name, spacing, paths in sets:
        results = []
        for image, truth in (map(read, pair) for pair in paths):
            if truth.any():
                found = [fs.label(fs.analyze(image, model), pixel_size=spacing)]
                if with_peer:
                    told = hints(image, truth)
                    found += [peer(*told, spacing, *recipe) for recipe in RECIPES]
                results.append([scores(labels, truth) for labels in found])
        ours, *peers = np.mean(results, 0)
        shown = [*ours, *max(peers, key=lambda one: one[0], default=())]
        rows.append([name, len(results), *(f"{value:.1f}" for value in shown)])
    header = ["Set", "Images", "Object F", "Count error, %"]
    table(header + ["Peer's object F", "Peer's count error, %"] * with_peer, rows)


def unet():
    """A session with random weights in the shape of StarDist's published 2-D network: 1.4 million."""
    import onnxruntime  # after firstspike, which turns its telemetry off

    rng, nodes, weights = np.random.default_rng(0), [], []

    def add(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(values):
        weights.append(numpy_helper.from_array(np.asarray(values, np.float32), f"constant{len(weights)}"))
        return weights[-1].name

    def convolve(x, *widths, field=3):
        for inputs, outputs in pairwise(widths):
            kernel = rng.normal(0, (2 / inputs / field**2) ** 0.5, (outputs, inputs, field, field))
            x = add("Relu", add("Conv", x, constant(kernel), pads=[field // 2] * 4))
        return x

    x, skips = "image", []
    for inputs, width in (1, 32), (32, 32), (32, 64), (64, 128):  # it predicts on every second pixel
        skips.append(convolve(x, inputs, width, width))
        x = add("MaxPool", skips[-1], kernel_shape=[2, 2], strides=[2, 2])
    x = convolve(x, 128, 256, 128)
    for width, outputs in (128, 64), (64, 32), (32, 32):
        x = add("Concat", add("Resize", x, "", constant([1, 1, 2, 2])), skips.pop(), axis=1)
        x = convolve(x, 2 * width, width, outputs)
    x = convolve(convolve(x, 32, 128), 128, 33, field=1)  # a probability and 32 rays
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("image", x))
    graph = helper.make_graph(nodes, "unet", *ends, weights)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return onnxruntime.InferenceSession(network.SerializeToString(), options)


def speed(sets, model):
    """On one thread, over the first three images of each set of planes."""
    session, rows = unet(), []

    def times(image, truth):
        grey, diameter = hints(image, truth)
        padded = np.pad(grey / grey.max(), [(0, -length % 16) for length in grey.shape])[None, None]
        columns = "area", "centroid", "intensity_mean"
        return race(
            lambda: fs.measure(fs.analyze(image, model, workers=1), image),
            lambda: measure.regionprops_table(peer(grey, diameter, None, *RECIPES[0]), grey, columns),
            lambda: session.run(None, {"image": padded}),
            rounds=3,
        )

    for name, spacing, paths in sets:
        if spacing is None:
            loaded = [(read(image), read(truth)) for image, truth in paths[:3]]
            ours, classical, deep = sum(times(*pair) for pair in loaded)
            pixels = sum(truth.size for _, truth in loaded)
            rows.append(
                [name, f"{1e9 * ours / pixels:.0f}", f"{classical / ours:.1f}x", f"{deep / ours:.1f}x"]
            )
    table(["Set", "ns per pixel, image to table", "Against scikit-image", "Against the U-Net alone"], rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("tables", nargs="?", choices=["quality", "speed", "both"], default="both")
    arguments.add_argument("--model", default="general", help="shipped weights, or a weights file")
    arguments.add_argument("--part", choices=PARTS, default="test")
    arguments.add_argument("--sets", nargs="+", help="only the sets with these names")
    arguments.add_argument("--most", type=int, help="only so many images of each set")
    arguments.add_argument("--no-peer", action="store_true", help="leave out the peer, which takes longest")
    allow_overrides(arguments)
    given = arguments.parse_args()
    picked = [
        (name, spacing, paths[: given.most])
        for name, spacing, paths in labelled_sets(given.data / "data", PARTS[given.part])
        if name in (given.sets or [name])
    ]
    counter = fs.Adaptive(given.model, kinds=("page", "objects"))  # as the count command
    if given.tables != "speed":
        quality(picked, counter, not given.no_peer)
    if given.tables != "quality":
        speed(picked, counter)
