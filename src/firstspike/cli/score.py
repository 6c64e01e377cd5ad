"""`firstspike score`."""

import json
import math
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from typer import Argument, Option

from firstspike.cli import options
from firstspike.cli.terminal import complain, say


def _print_table(rows: list[dict[str, Any]], means: dict[str, float]) -> None:
    from firstspike.reports.pages import SCORE_NAMES

    lines = [["File", *SCORE_NAMES.values()]]
    for row in [*rows, {"file": "Mean", **means}] if len(rows) > 1 else rows:
        lines.append([row["file"], *(f"{row[key]:.{6 if key == 'entropy' else 2}f}" for key in SCORE_NAMES)])
    width = max(len(line[0]) for line in lines)
    for name, *cells in lines:
        say(name.ljust(width) + "".join(cell.rjust(11) for cell in cells))


def _mean(values: list[float]) -> float:
    return fmean([value for value in values if math.isfinite(value)] or values)


def _as_json(value: Any) -> Any:
    """JSON has no infinity, which a perfect mask's PSNR is."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def score(
    predicted: Annotated[Path, Argument(help="A mask, or a folder of them.", exists=True)],
    truth: Annotated[Path, Argument(help="Its truth, or a folder with the same names.", exists=True)],
    predicted_foreground: options.MaskColour = None,
    truth_foreground: options.MaskColour = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Score masks against truths. It gives entropy, F-measure, IoU, PSNR and DRD."""
    import numpy as np

    from firstspike.batch.ground_truth import check_sizes, find_pairs, rarer_is_white, read_masks
    from firstspike.batch.running import failure
    from firstspike.scores import score as score_masks

    pairs, problems = find_pairs(predicted, truth)

    # Files are read twice, first for the colours, so that memory does not grow with their number.
    counts, sound = np.zeros((2, 2), np.int64), []
    for pair in pairs:
        shapes, own = list[list[tuple[int, ...]]](), np.zeros_like(counts)
        try:
            for side, source in enumerate(pair):
                shapes.append([])
                for _, mask, known in read_masks(source.path):
                    shapes[-1].append(mask.shape)
                    own[side] += np.count_nonzero(mask & known), np.count_nonzero(known)
            check_sizes(shapes[1], shapes[0], pair[0].path)
        except Exception as error:
            problems[source.path] = failure(source.path, error).error
        else:
            counts += own
            sound.append(pair)

    if sound:
        named = {"predicted": (predicted, predicted_foreground), "truth": (truth, truth_foreground)}
        white = {
            side: colour == options.Colour.white
            if colour
            else rarer_is_white(count[0], count[1], place, f"--{side}-foreground")
            for (side, (place, colour)), count in zip(named.items(), counts.tolist(), strict=True)
        }
        rows: list[dict[str, Any]] = [
            {"file": f"{one.below}, {page}" if page else str(one.below)}
            | score_masks(
                (found == white["predicted"]) & given & known, (real == white["truth"]) & given & known
            )
            for one, other in sound
            for (page, found, given), (_, real, known) in zip(
                read_masks(one.path), read_masks(other.path), strict=True
            )
        ]
        means = {key: _mean([row[key] for row in rows]) for key in rows[0] if key != "file"}
        colours = {side: "white" if is_white else "black" for side, is_white in white.items()}
        if as_json:
            *files, mean = ({key: _as_json(value) for key, value in row.items()} for row in [*rows, means])
            print(json.dumps({"foreground": colours, "files": files, "mean": mean}, indent=2))
        else:
            say(f"Foreground: {colours['predicted']} in {predicted}, {colours['truth']} in {truth}.")
            _print_table(rows, means)
    for path, problem in problems.items():
        complain(f"Failed: {path}: {problem}")
    raise typer.Exit(int(bool(problems)))
