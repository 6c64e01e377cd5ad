"""Score the default beside the best classical pipeline on the test part, and draw its worst images.

The sets of the group `objects` are scored when `--sets` names them. Weights that were trained without some
sets are scored on them with, for example, `--look FILE --pages FILE --sets dibco2016 persian --part all`.
"""

from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from common import (
    add_noise,
    allow_choice_of_images,
    allow_overrides,
    chosen_pairs,
    doxa,
    parser,
    smoothed,
    table,
)
from skimage import filters

import firstspike as fs
from firstspike.pixels import to_grey
from firstspike.scores import f_measure, lost_pieces
from firstspike.training.collections import PAGE_GROUPS

GROUPS = ("pages", "hard-pages", "nuclei", "materials", "more-pages")  # the order sets the noise's seeds
PREFILTERS = {
    "no filter": lambda image: image,
    "median": lambda image: cv2.medianBlur(image, 3),
    "median, Gaussian": smoothed,
    "wide median, Gaussian": partial(smoothed, median=5, sigma=2),
}


def page_method(name, image, bright):
    return doxa(name, image) == 0


def field_method(name, image, bright):
    image = image if bright else ~image
    if name.startswith("top-hat"):
        image = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, np.ones((101, 101), np.uint8))
    return image > getattr(filters, "threshold_" + name.split()[-1].lower())(image)


def peers(group, search):
    """The winners of a full search, or with `search` all 20 candidates. They are told the polarity."""
    on_pages = group.endswith("pages")
    if search:
        names = ["Otsu", "Sauvola", "ISauvola", "Su", "Gatos"]
        others = ["Otsu", "Li", "Triangle", "top-hat, Otsu", "top-hat, Li"]
        candidates = product(PREFILTERS, names if on_pages else others)
    elif on_pages:
        candidates = [("median, Gaussian", "Su")]
    else:
        candidates = product(list(PREFILTERS)[2:], ["Li" if group == "materials" else "top-hat, Li"])
    return {
        f"{a}, {b}": (PREFILTERS[a], partial(page_method if on_pages else field_method, b))
        for a, b in candidates
    }


def group_mean(records, key):
    """The mean over sets of the mean over each set's images."""
    by_set = defaultdict(list)
    for record in records:
        by_set[record["pair"].collection].append(key(record))
    return np.mean([np.mean(values) for values in by_set.values()])


def eight_bit_grey(image):
    grey = to_grey(image)
    return grey if grey.dtype == np.uint8 else cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def score(labelled, model, rivals):
    """We get a clean image as it is stored. The peers and the noise get its greys."""
    for seed, pair in labelled:
        stored, truth = pair.image(), pair.labels() > 0
        if not truth.any():
            continue
        clean, bright = eight_bit_grey(stored), pair.group == "nuclei"
        if pair.group == "objects":
            bright = clean[truth].mean() > clean[~truth].mean()
        for noisy, image in enumerate((clean, add_noise(clean, truth, seed))):
            analysis = fs.analyze(image if noisy else stored, model, workers=1)
            masks = {"ours": analysis.mask == bright}
            for name, (prefilter, method) in rivals(pair.group).items():
                masks[name] = method(prefilter(image), bright)
            yield {
                "pair": pair,
                "noisy": noisy,
                "image": image,
                "truth": truth,
                "mask": masks["ours"],
                "doubted": bool(analysis.doubts),
                "risk": 1 if analysis.risk is None else analysis.risk,
                "wrong side": (analysis.foreground == "bright") != bright,
                "f": {name: f_measure(mask, truth) for name, mask in masks.items()},
                "lost": {name: lost_pieces(mask, truth) for name, mask in masks.items()},
            }


def split_by(records, field):
    parts = defaultdict(list)
    for record in records:
        parts[getattr(record["pair"], field)].append(record)
    return parts


def score_row(label, records):
    means = {name: group_mean(records, lambda r, name=name: r["f"][name]) for name in records[0]["f"]}
    shown = ["ours", *sorted(list(means)[1:], key=means.get)[-1:]]
    lost = [np.sum([r["lost"][name] for r in records], 0) for name in shown]
    return [
        label,
        " / ".join(f"{means[name]:.1f}" for name in shown),
        " / ".join(str(count) for count, _ in lost) + f" of {lost[0][1]}",
        " / ".join(f"{min(r['f'][name] for r in records):.0f}" for name in shown),
        *shown[1:],
    ]


def print_scores(records):
    with_peer = len(records[0]["f"]) > 1
    header = [name + ", ours / peer" * with_peer for name in ("F-measure", "Pieces lost", "Worst image")]
    for title, field in ("Set", "collection"), ("Group", "group"):
        rows = (
            score_row(f"{name}, {word}", [r for r in own if r["noisy"] == noisy])
            for name, own in split_by(records, field).items()
            for noisy, word in enumerate(("clean", "noisy"))
        )
        table([title, *header, *["The best peer"] * with_peer], rows)
    unseen = [r for r in records if r["pair"].collection in ("dibco2013", "dibco2014")]
    for name in list(unseen[0]["f"])[:2] if unseen else ():
        means = (
            group_mean([r for r in unseen if r["noisy"] == n], lambda r, k=name: r["f"][k]) for n in (0, 1)
        )
        print(f"dibco2013 and dibco2014, {name}:", " / ".join(f"{mean:.1f}" for mean in means))
    sided = [r["wrong side"] for r in records if r["pair"].group != "materials"]
    print(f"Wrong foreground, materials aside: {sum(sided)} of {len(sided)}")
    bad, good = ([r for r in records if low <= r["f"]["ours"] < high] for low, high in ((0, 75), (88, 101)))
    if bad and good:
        flagged = (f"{sum(r['doubted'] for r in part)} of {len(part)}" for part in (bad, good))
        area = np.mean([one["risk"] > other["risk"] for one in bad for other in good])
        print("Doubts flag {} results under 75 and {} over 88.".format(*flagged), f"AUC {area:.2f}\n")


def print_resolutions(labelled, model):
    """Pages are resampled, and so is their truth. Halving leaves many pixels that are exactly half ink."""
    rows = []
    pages = [{"pair": pair} for _, pair in labelled if pair.group in PAGE_GROUPS]
    for group, own in split_by(pages, "group").items():

        def zoomed(record, zoom, ties):
            image, truth = record["pair"].image(), record["pair"].labels() > 0
            how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
            image, truth = (
                cv2.resize(x, None, fx=zoom, fy=zoom, interpolation=how)
                for x in (image, truth * np.uint8(255))
            )
            fair = ~np.isin(truth, (127, 128)) | ties
            return f_measure(~fs.segment(image, model) & fair, (truth > 127) & fair)

        ways = (0.5, True), (0.5, False), (1, True), (3, True)
        means = (group_mean(own, partial(zoomed, zoom=zoom, ties=ties)) for zoom, ties in ways)
        rows.append([group, *(f"{mean:.1f}" for mean in means)])
    table(["Group, clean", "Half, ties as ink", "Half, ties left out", "As scanned", "Three times"], rows)


def contact_sheet(records, path):
    """The worst images of each group. Lost foreground is red, and kept dirt is blue."""
    rows = []
    for own in split_by(records, "group").values():
        worst = sorted(own, key=lambda r: r["f"]["ours"])
        row = []
        for record in _distinct(worst)[:4]:
            colours = np.array([(255, 255, 255), (255, 140, 0), (0, 0, 255), (0, 0, 0)], np.uint8)
            errors = colours[record["mask"] + 2 * record["truth"]]
            both = np.vstack(
                [
                    cv2.resize(x, (480, 280), interpolation=cv2.INTER_AREA)
                    for x in (np.dstack([record["image"]] * 3), errors)
                ]
            )
            label = f"{record['pair'].collection} {record['pair'].path.stem[:12]} {record['f']['ours']:.0f}"
            row.append(cv2.putText(both, label, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 200, 0), 2))
        rows.append(np.hstack(row + [np.zeros_like(row[0])] * (4 - len(row))))
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.vstack(rows))


def _distinct(records):
    first = {}
    for record in records:
        first.setdefault(record["pair"], record)
    return list(first.values())


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="adaptive")
    allow_overrides(arguments)
    allow_choice_of_images(arguments)
    arguments.add_argument("--no-peer", action="store_true", help="leave out the peers, which take longest")
    arguments.add_argument("--search", action="store_true", help="try all 20 peers for each row")
    arguments.add_argument("--resolutions", action="store_true", help="also score pages at other resolutions")
    arguments.add_argument("--sheet", type=Path, default=Path("runs/worst.png"))
    options = arguments.parse_args()
    labelled = chosen_pairs(arguments, options, GROUPS + ("objects",) * bool(options.sets))
    rivals = (lambda _: {}) if options.no_peer else partial(peers, search=options.search)
    records = list(score(labelled, options.model, rivals))
    print_scores(records)
    contact_sheet(records, options.sheet)
    if options.resolutions:
        print_resolutions(labelled, options.model)
