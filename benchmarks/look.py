"""How often the first look is right about the kind, the side and the size, and what it costs."""

from collections import Counter, defaultdict

import numpy as np
from common import a4_pages, allow_choice_of_images, allow_overrides, chosen_pairs, parser, race, table

import firstspike as fs
from firstspike.calibration.first_look import FirstLook
from firstspike.calibration.summary import Summary
from firstspike.engine.protocol import KINDS
from firstspike.files.kinds import named_like_an_image
from firstspike.files.reading import open_document
from firstspike.models.weights import load
from firstspike.training.collections import OBJECT_GROUPS, PAGE_GROUPS
from firstspike.training.pool import scene_of
from firstspike.training.scenes.scene import tints_of
from firstspike.training.scenes.versos import verso

NEAR = 1.5  # the factor within which a size is right
# Folders without labels, and the kind of their images.
FOLDERS = {"wild/pages": "page", "wild/objects": "objects", "receipts": "page", "photographs": "picture"}


def labelled(chosen):
    sets = defaultdict(list)
    for _, pair in chosen:
        truth, seen = scene_of(pair), fs.calibrate(pair.image(colour=True))
        if truth.size is not None:
            near = seen.size is not None and 1 / NEAR <= seen.size / truth.size <= NEAR
            right = seen.kind == truth.kind, (seen.foreground == "bright") == truth.bright, near
            sets[pair.collection].append(right)
    sets["All"] = [right for rows in sets.values() for right in rows]
    table(
        ["Set", "Images", "Right kind", "Right side", f"Size within a factor of {NEAR}"],
        ([name, len(rows), *(f"{share:.0%}" for share in np.mean(rows, 0))] for name, rows in sets.items()),
    )


def bare_paper(chosen):
    """Parts of real pages without their ink. As a picture or as objects, their shading would turn black."""
    rng = np.random.default_rng(0)
    leaves = [verso(rng, scene_of(pair)) for _, pair in chosen for _ in range(2)]
    colours = [np.zeros(3) if one.chroma is None else tints_of(one.chroma) for one in leaves]
    seen = [
        fs.analyze(np.rint(one.image[..., None] + tints).clip(0, 255).astype(np.uint8))
        for one, tints in zip(leaves, colours, strict=True)
    ]
    shares = np.mean([(one.kind == "page", one.blank, one.mask.mean() < 0.8) for one in seen], 0)
    table(
        ["Bare paper", "Taken for a page", "Reported as blank", "Over a fifth black"],
        [[len(seen), *(f"{share:.0%}" for share in shares)]],
    )


def kind_of(path):
    """That of a file's first volume or plane, in colour or in its first channel."""
    with open_document(path) as document:
        picture = next(iter(document.pictures))
        planes = [
            picture.read(index, picture.pick("1" if picture.channels and not picture.colour else None))
            for index in next(iter(picture.volumes()))
        ]
    kind = fs.calibrate(np.stack(planes)).kind
    return "blank" if kind == "auto" else kind


def unlabelled(data, most):
    rows, columns = [], (*KINDS, "blank")
    for folder, expected in FOLDERS.items():
        paths = [
            path
            for path in sorted((data / folder).iterdir())
            if named_like_an_image(path) and "-truth" not in path.stem
        ]
        kinds = {path.name: kind_of(path) for path in paths[:most]}
        others = ", ".join(f"{name} ({kind})" for name, kind in kinds.items() if kind != expected)
        rows.append([folder, *(Counter(kinds.values())[kind] for kind in columns), others])
    table(["Folder", *(kind.capitalize() for kind in columns), "Taken for another kind"], rows)


def cost(data):
    """On one thread. The survey is not counted as the look's, because the range needs it too."""
    weights, rows = load("look"), []
    for name, page in a4_pages(data).items():
        cells = Summary(page).cells

        def look(page=page, cells=cells):
            plane = Summary(page)
            plane.cells = cells
            first = FirstLook([plane], weights.network("views"), weights.network("miniature"))
            return first.impression(), first.chances(bright=False)

        own, whole = race(look, lambda page=page: fs.segment(page, workers=1))
        rows.append([name, f"{1000 * own:.1f}", f"{1000 * whole:.0f}", f"{own / whole:.0%}"])
    table(["A4 page", "First look, ms", "`segment`, ms", "Share"], rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["labelled", "paper", "unlabelled", "cost"])
    allow_overrides(arguments)
    allow_choice_of_images(arguments)
    options = arguments.parse_args()
    if options.only in (None, "labelled"):
        labelled(chosen_pairs(arguments, options, PAGE_GROUPS + OBJECT_GROUPS))
    if options.only in (None, "paper"):
        bare_paper(chosen_pairs(arguments, options, PAGE_GROUPS))
    if options.only in (None, "unlabelled"):
        unlabelled(options.data / "data", options.most)
    if options.only in (None, "cost"):
        cost(options.data)
