"""Fit the risk: `python -m firstspike.training.risk FOLDER --left-out SET ... -o risk.json`.

FOLDER holds look, pages and objects.safetensors that were trained without those sets. A network is too sure
of the collections that it saw, so only its errors on others say what a user can expect.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.random import Generator
from scipy import optimize, special

from firstspike.api import Adaptive, analyze
from firstspike.engine.blocks import Block, OneBlock
from firstspike.models import evidence, risk
from firstspike.models.weights import SHIPPED
from firstspike.objects.measuring import label
from firstspike.pixels import frozen
from firstspike.scores import f_measure, object_f
from firstspike.tiling import Tile
from firstspike.training.collections import OBJECT_GROUPS, PAGE_GROUPS, pairs
from firstspike.training.damage import capture
from firstspike.training.mixtures import field_scene, page_scene
from firstspike.training.pool import Collections
from firstspike.training.scenes.canvas import blur, field_like, maybe, spread
from firstspike.training.scenes.scene import Scene
from firstspike.training.scenes.sources import Sources, files_in, font_families

_SIDE = 640  # of the part of an image that one example shows
_SYNTHETIC = 0.3  # of the examples
_PENALTY = 3e-4


def _spoilt(rng: Generator, scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A part of the scene, in any state from clean to hopeless, with its labels and where those are known."""
    corner = rng.integers(np.maximum(np.array(scene.image.shape) - _SIDE, 0) + 1)
    part = tuple(slice(at, at + _SIDE) for at in corner)
    image = scene.image[part].astype(np.float32)
    if maybe(rng, 0.15):
        image = blur(image, spread(rng, 0.7, 3))
    if maybe(rng, 0.2):
        image += scene.contrast * spread(rng, 0.05, 0.5) * field_like(rng, image.shape, spread(rng, 3, 60))
    if maybe(rng, 0.4):
        image = capture(rng, image, scene.contrast * spread(rng, 0.7, 2.5), 0.6)
    return image, scene.labels[part], np.ones(image.shape, bool) if scene.known is None else scene.known[part]


def _errors(
    image: np.ndarray, labels: np.ndarray, known: np.ndarray, scene: Scene
) -> Iterator[tuple[str, np.ndarray, float]]:
    """The name of each risk that the image has, what is measured for it, and the true error."""
    whole = tuple(slice(0, length) for length in image.shape)
    window, block = frozen(image), Block(Tile(whole, whole, whole), image.shape, cache={})
    predictor = Adaptive(kind=scene.kind).calibrate(OneBlock(window, block))
    found = evidence.total([predictor.predict(window, block, ["mask"]).tally])
    if not (found.pixels and labels.any()):
        return
    analysis, measured = (
        analyze(image, predictor.fixed, workers=1),
        risk.features(found, predictor.hesitation),
    )
    yield scene.kind, measured, 1 - f_measure(analysis.objects & known, (labels > 0) & known) / 100
    if scene.kind == "objects" and scene.countable:
        found = evidence.total([predictor.predict(window, block, ["mask", "depth"]).tally])
        yield "count", risk.features(found, predictor.hesitation), 1 - object_f(label(analysis), labels) / 100


def _fit(measured: np.ndarray, errors: np.ndarray) -> list[float]:
    """Logistic regression on shares. The penalty keeps weights small where the signs go together."""

    def loss(weights: np.ndarray) -> float:
        log_odds = measured @ weights
        likelihood = errors * special.log_expit(log_odds) + (1 - errors) * special.log_expit(-log_odds)
        return float(_PENALTY * np.sum(weights[1:] ** 2) - likelihood.mean())

    return list(optimize.minimize(loss, np.zeros(measured.shape[1])).x.round(4))


def main(
    weights: Annotated[Path, typer.Argument(help="The folder of weights that never saw the sets.")],
    left_out: Annotated[list[str], typer.Option(help="A set that they never saw.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON file to write.")],
    data: Annotated[Path, typer.Option(help="The folder that holds data/GROUP/SET.")] = Path("../shared"),
    fonts: Annotated[Path, typer.Option(help="A folder of fonts.")] = Path("/usr/share/fonts"),
    pdfs: Annotated[list[Path] | None, typer.Option(help="A folder of born-digital PDFs.")] = None,
    examples: Annotated[int, typer.Option(help="Of pages, and again of fields.")] = 500,
    seed: int = 0,
) -> None:
    """Fit the risk on the training part of sets that some weights never saw, and on synthetic scenes."""
    SHIPPED.update({name: weights / f"{name}.safetensors" for name in ("look", "pages", "objects")})
    rng, sources = np.random.default_rng(seed), Sources(font_families(fonts), files_in(pdfs or [], ".pdf"))
    rows, nothing = defaultdict(list), Collections([])
    for groups in PAGE_GROUPS, OBJECT_GROUPS:
        real = Collections(
            (one for one in pairs(data / "data", groups, test=False) if one.collection in left_out), 1
        )
        for _ in range(examples):
            if real.sets and not maybe(rng, _SYNTHETIC):
                scene = real.pick(rng)
            else:
                scene = (
                    page_scene(rng, nothing, sources, 0.2)
                    if groups == PAGE_GROUPS
                    else field_scene(rng, nothing, 0.1)
                )
            for name, measured, error in _errors(*_spoilt(rng, scene), scene):
                rows[name].append((measured, error))
    fitted = {name: _fit(*map(np.array, zip(*own, strict=True))) for name, own in rows.items()}
    output.write_text(json.dumps(fitted) + "\n")


if __name__ == "__main__":
    typer.run(main)
