"""`firstspike train`."""

import atexit
import gc
import math
import shlex
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from typer import Argument, Option

from firstspike.cli import options
from firstspike.cli.terminal import INTERRUPTED, plural, say
from firstspike.errors import InputError, missing_extra


def train(
    images: Annotated[Path, Argument(help="A folder of images.", exists=True)],
    masks: Annotated[Path, Argument(help="A folder of their masks, with the same names.", exists=True)],
    output: Annotated[Path, Option("--output", "-o", help="The weights file to write.")],
    minutes: Annotated[float, Option(help="How long to train.")] = 5.0,
    start: Annotated[
        str | None,
        Option(
            help="pages, document, objects, a file, or general for the one that suits the images."
            "  [default: the shipped one that does best]"
        ),
    ] = None,
    objects: Annotated[
        bool, Option("--objects", help="The masks are label images: learn to tell the objects apart.")
    ] = False,
    mask_foreground: options.MaskColour = None,
    unlabelled: Annotated[
        float | None, Option(help="The mask value of pixels without a label.  [default: mid-grey]")
    ] = None,
    channel: options.Channel = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit the network to your own images and masks. Ctrl-C keeps the best model so far."""
    if find_spec("torch") is None:
        raise missing_extra("train", "training")
    if not 0 < minutes < math.inf:
        raise InputError(f"--minutes must be above 0, not {minutes}")
    from firstspike.api import Adaptive
    from firstspike.batch.ledger import Ledger
    from firstspike.batch.search import find_inputs
    from firstspike.training.labelled import read_labelled

    start = "general" if start == "adaptive" else start
    if start not in (None, "general") and Adaptive(start).specialist("page").kind != "objects" and objects:
        raise InputError(
            f"--objects needs weights that tell objects apart, and {start} does not. Start from objects"
        )
    options.need_folder(output.parent, "-o")
    with closing(Ledger(output.parent, overwrite)) as ledger, TemporaryDirectory() as scratch:
        ledger.claim(
            output, find_inputs([images, masks, *([Path(start)] if start and Path(start).is_file() else [])])
        )
        given = None if mask_foreground is None else mask_foreground == options.Colour.white
        labelled, white = read_labelled(images, masks, given, channel, unlabelled, objects)
        # PyTorch is slow to import, so faults in the data are named first.
        from firstspike.training.fitting import choose_start, fit, foreground_of, judge, split

        atexit.unregister(gc.freeze)  # PyTorch's Triton would report what stays frozen as leaks
        (learn, held), side = split(labelled), foreground_of(labelled)
        share = sum(one.known.mean() for one in learn) / len(learn)
        start = choose_start(start, learn)
        default, best, colour = judge(Adaptive(), held), None, "white" if white else "black"
        say(f"Foreground: {colour} in {masks}, which is {side.replace('auto', 'either side')} in {images}.")
        say(f"Learning from {plural(len(learn), 'image')}, {share:.0%} labelled, starting from {start}.")
        say(f"Held back: {', '.join(one.name for one in held)}")
        interrupted, measure = False, "object F" if objects else "F-measure"
        try:
            for check in fit(learn, held, start, 60 * minutes, Path(scratch)):
                if check.kept:
                    with ledger.writing(output) as file:
                        file.write(check.weights.to_bytes())
                    best = check
                say(
                    f"{round(check.share * minutes, 2):g} of {minutes:g} min: {measure} {check.score:.1f}"
                    + ", saved" * check.kept
                )
        except KeyboardInterrupt:
            interrupted = True
    if best is not None:
        say(f"On the held-back images, {output} scores {best.score:.1f}, and the default {default:.1f}.")
        beaten = round(best.score, 1) > round(default, 1)
        say(
            f"Use it with --model {shlex.quote(str(output))}"
            if beaten
            else "It did not beat the default. More labelled images may help."
        )
    raise typer.Exit(INTERRUPTED if interrupted else 0)
