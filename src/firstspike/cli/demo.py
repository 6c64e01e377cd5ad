"""`firstspike demo`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from firstspike.cli import options
from firstspike.cli.terminal import say


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The picture to write.")] = Path(
        "firstspike-demo.png"
    ),
    overwrite: options.Overwrite = False,
) -> None:
    """Make a noisy drawing, segment it, and save a picture of before and after."""
    from firstspike.batch.ledger import Ledger
    from firstspike.reports.demo import demo_picture

    options.need_suffix(output, "-o", ".png")
    with closing(Ledger(output.parent, overwrite)) as ledger:
        ledger.claim(output)
        picture, scores = demo_picture()
        with ledger.writing(output) as file:
            picture.save(file, "PNG")
    say(f"Wrote {output}. F-measure: " + ", ".join(f"{name} {score:.1f}" for name, score in scores.items()))
