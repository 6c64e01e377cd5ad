"""Retrain the shipped weights: `python -m firstspike.training.shipped general -o general.safetensors`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import typer

from firstspike.models.weights import Weights, load
from firstspike.neurons.wiring import Layer
from firstspike.training.collections import pairs
from firstspike.training.descent import Descent, loss_of
from firstspike.training.mixture import Mixture, font_families
from firstspike.training.network import from_spiking, narrowed, new_surround, stimulus, to_spiking
from firstspike.training.polarity import examples, fit_votes
from firstspike.training.recipes import REFEREES, STAGES, Recipe
from firstspike.training.refereeing import RefereeDescent
from firstspike.training.samples import Sample

_WARM_UP = 100  # steps
_ROUND = 1000  # steps between checkpoints; each round has its own seed, so a resumed run is repeatable
_WINDOW_BATCHES = 40  # batches whose activations set the neurons' windows


def _rate(recipe: Recipe, step: int, steps: int) -> float:
    """It falls in a line to zero."""
    return recipe.rate * min((step + 1) / _WARM_UP, 1.15 * (1 - step / steps), 1)


def descend(descent: Descent, mixture: Mixture, first: int, last: int, steps: int) -> Iterator[float]:
    for step in range(first, last):
        samples = mixture.batch()
        yield descent.down(loss_of(descent.leads(samples), samples), _rate(mixture.recipe, step, steps))


def train_referee(surround: Descent, mixture: Mixture, steps: int) -> tuple[Layer, ...]:
    @torch.no_grad()
    def batch() -> tuple[torch.Tensor, list[Sample]]:
        samples = mixture.batch()
        return surround.leads(samples), samples

    referee = RefereeDescent((), mixture.rng)
    for step in range(steps):
        referee.step(*batch(), _rate(mixture.recipe, step, steps))
    return referee.layers(batch() for _ in range(_WINDOW_BATCHES))


def main(
    name: Annotated[str, typer.Argument(help="The recipe: general or document.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The weights file to write.")],
    data: Annotated[Path, typer.Option(help="The folder that holds data/GROUP/SET.")] = Path("../shared"),
    fonts: Annotated[Path, typer.Option(help="A folder that is searched for fonts.")] = Path(
        "/usr/share/fonts"
    ),
    steps: Annotated[int | None, typer.Option(help="Per stage.  [default: the recipe's]")] = None,
    pictures: Annotated[int, typer.Option(help="Pictures on which the polarity vote is fitted.")] = 12_000,
    seed: int = 0,
    version: int = 1,
    leave_out: Annotated[list[str] | None, typer.Option(help="A set not to train on.")] = None,
    start: Annotated[
        str | None, typer.Option(help="Weights that stand in for the first stage, cut to fit.")
    ] = None,
) -> None:
    """Train on one core. A checkpoint is kept beside the output, and the same command resumes from it."""
    stages = STAGES[name][bool(start) :]
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(seed)
    labelled = [pair for pair in pairs(data / "data", test=False) if pair.collection not in (leave_out or [])]
    families = font_families(fonts)
    print(f"{len(labelled)} labelled images, {len(families)} font families", flush=True)
    mixture, plan, done = Mixture(labelled, families, seed, stages[0]), stages[0].plan, 0
    descent = Descent(
        narrowed(from_spiking(load(start).layers), plan, stimulus(mixture.batch()))
        if start
        else new_surround(plan)
    )
    checkpoint = output.with_suffix(".checkpoint")
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        descent.restore(saved)
        done = saved["done"]
    before = 0
    for stage in stages:
        mixture.recipe, length = stage, steps or stage.steps
        for first in range(max(done - before, 0), length, _ROUND):
            last = min(first + _ROUND, length)
            mixture.restart([seed, before + first])
            loss = np.mean(list(descend(descent, mixture, first, last, length)))
            torch.save(descent.state() | {"done": before + last}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            print(f"step {before + last}: loss {loss:.4f}", flush=True)
        before += length
    mixture.restart([seed, before])
    layers = to_spiking(descent.network, (stimulus(mixture.batch()) for _ in range(_WINDOW_BATCHES)))
    weights = Weights(layers, fit_votes(examples(mixture, pictures)), f"{name}-{version}")
    if name in REFEREES:
        mixture.recipe = REFEREES[name]
        torch.manual_seed(seed)  # a resumed run has drawn fewer numbers
        weights = replace(
            weights, referee_layers=train_referee(descent, mixture, steps or mixture.recipe.steps)
        )
    output.write_bytes(weights.to_bytes())


if __name__ == "__main__":
    typer.run(main)
