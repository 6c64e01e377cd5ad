"""Retrain the shipped weights: `python -m firstspike.training.shipped objects -o objects.safetensors`."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import cv2
import torch
import typer
from numpy.random import Generator, default_rng
from torch import Tensor

from firstspike import neurons
from firstspike.models import weights as weights_file
from firstspike.models.weights import Weights
from firstspike.neurons import cells, referee
from firstspike.neurons.wiring import Layer
from firstspike.training import look, objects, pages, refereeing
from firstspike.training.collections import OBJECT_GROUPS, PAGE_GROUPS, pairs, slices
from firstspike.training.feeding import feed
from firstspike.training.mixtures import ObjectsMixture, PagesMixture
from firstspike.training.network import DEVICE, TorchNetwork, from_spiking, to_spiking
from firstspike.training.optimizer import Optimizer
from firstspike.training.pool import Collections
from firstspike.training.pruning import narrowed
from firstspike.training.scenes.sources import Sources, files_in, font_families

Layers = Mapping[str, tuple[Layer, ...]]

_PAGE_PLANS = {
    "pages": "1x48 2x48 3x48 2x64 3x64 2x64 3x64 +1x64 3x48 +1x48 3x32 +3x32 1x64 1x32",
    # The finest grid costs the most time, and the referee does much of its job, so its layers are narrow.
    "document": "1x48 3x48 2x96 3x96 2x128 3x128 2x128 3x128 +1x128 3x96 +1x96 3x48 +3x32 1x96 1x32",
}
_WARM_UP = 60  # steps
_ROUND = 250  # steps between checkpoints
_WINDOW_BATCHES = 30  # batches whose activations set the neurons' windows
_PRUNING_CROPS = 400
_REFEREE_SHARE = 0.15  # of the surround's steps and time


@dataclass(frozen=True)
class Run:
    """It ends after `steps` or `seconds`, whichever comes first."""

    steps: float
    seconds: float
    rate: float
    seed: int
    workers: int


@dataclass(frozen=True)
class Task:
    """Networks that learn together."""

    networks: dict[str, TorchNetwork]
    batch: Callable[[Generator], Any]
    loss: Callable[[Any], Tensor]
    stimuli: dict[str, Callable[[Any], Tensor]]  # each network's input, from a batch

    def train(self, run: Run, checkpoint: Path) -> Layers:
        """The rate rises, holds, and falls in a line to zero. A run resumes from its checkpoint."""
        optimizer, step, spent = Optimizer(*self.networks.values()), 0, 0.0
        if checkpoint.exists():
            optimizer.restore(saved := torch.load(checkpoint, DEVICE))
            step, spent = saved["step"], saved["seconds"]
        batches, began = feed(self.batch, (run.seed, step), run.workers), time.monotonic() - spent
        losses = []
        while (left := 1 - max(step / run.steps, (time.monotonic() - began) / run.seconds)) > 0:
            step += 1
            rate = run.rate * min(step / _WARM_UP, 1.2 * left, 1)
            losses.append(optimizer.step(self.loss(next(batches)), rate))
            if step % _ROUND == 0:
                loss, losses, spent = float(torch.stack(losses).mean()), [], time.monotonic() - began
                if not math.isfinite(loss):
                    raise FloatingPointError(f"the loss is {loss} at step {step}; try a lower --rate")
                torch.save(
                    optimizer.state() | {"step": step, "seconds": spent}, checkpoint.with_suffix(".part")
                )
                checkpoint.with_suffix(".part").replace(checkpoint)
                print(f"step {step}: loss {loss:.4f}, {spent:.0f} s", flush=True)
        shown = list(islice(batches, _WINDOW_BATCHES))
        return {name: to_spiking(one, map(self.stimuli[name], shown)) for name, one in self.networks.items()}


def _network(start: Layers, name: str, plan: str, inputs: int) -> TorchNetwork:
    return from_spiking(start[name]) if name in start else TorchNetwork(plan, inputs)


def _look_task(start: Layers, mixture: look.LookMixture) -> Task:
    views = _network(start, "views", look.VIEWS_PLAN, neurons.look.VIEW_INPUTS)
    miniature = _network(start, "miniature", look.MINIATURE_PLAN, neurons.look.MINIATURE_INPUTS)
    stimuli: dict[str, Callable[[Any], Tensor]] = {
        "views": look.view_stimulus,
        "miniature": look.miniature_stimulus,
    }
    return Task(
        {"views": views, "miniature": miniature}, mixture, partial(look.loss_of, views, miniature), stimuli
    )


def _objects_task(start: Layers, mixture: ObjectsMixture) -> Task:
    network = _network(start, "objects", objects.PLAN, neurons.objects.INPUTS)
    return Task(
        {"objects": network}, mixture, partial(objects.loss_of, network), {"objects": objects.stimulus}
    )


def _surround_task(start: Layers, plan: str, mixture: PagesMixture, teachers: Sequence[Path]) -> Task:
    network, rng = _network(start, "surround", plan, cells.PATCH_INPUTS), default_rng(0)
    if "surround" not in start:  # a local threshold that leans to background
        network.layers[-1].bias.data.view(4, -1)[:, :2] = torch.tensor([-0.5, 0.4])
    elif network.plan != plan:
        crops = [pages.stimulus([mixture.sample(rng, 256)]) for _ in range(_PRUNING_CROPS)]
        network = narrowed(network, plan, crops)
    loss = partial(pages.loss_of, network, [weights_file.load(one).network("surround") for one in teachers])
    return Task({"surround": network}, mixture, loss, {"surround": pages.stimulus})


def _referee_task(start: Layers, surround: TorchNetwork, mixture: PagesMixture) -> Task:
    network, rng = _network(start, "referee", refereeing.PLAN, referee.INPUTS), default_rng(0)

    @torch.no_grad()
    def calls(samples: list[pages.Sample]) -> tuple[Tensor, ...]:
        return refereeing.close_calls(rng, pages.leads_of(surround, samples), samples)

    return Task(
        {"referee": network},
        mixture,
        lambda samples: refereeing.loss_of(network, calls(samples)),
        {"referee": lambda samples: calls(samples)[0]},
    )


def main(
    name: Annotated[str, typer.Argument(help="look, pages, document or objects.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The weights file to write.")],
    data: Annotated[Path, typer.Option(help="The folder that holds data/GROUP/SET.")] = Path("../shared"),
    fonts: Annotated[Path, typer.Option(help="A folder that is searched for fonts.")] = Path(
        "/usr/share/fonts"
    ),
    pdfs: Annotated[list[Path] | None, typer.Option(help="A folder of born-digital PDFs.")] = None,
    photographs: Annotated[list[Path] | None, typer.Option(help="A folder of JPEG photographs.")] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.")] = None,
    teacher: Annotated[list[Path] | None, typer.Option(help="Weights for pages to learn from too.")] = None,
    plan: Annotated[str | None, typer.Option(help="Other layers for pages. A wider start is pruned.")] = None,
    steps: int = 20_000,
    minutes: Annotated[float, typer.Option(help="End after this time, if the steps take longer.")] = math.inf,
    workers: Annotated[int, typer.Option(help="Processes that make batches, to keep a GPU busy.")] = 0,
    rate: Annotated[float, typer.Option(help="The peak learning rate.")] = 0.006,
    seed: int = 0,
    version: int = 1,
    leave_out: Annotated[list[str] | None, typer.Option(help="A set not to train on.")] = None,
) -> None:
    """Train on a GPU or one core. The same command resumes from the checkpoint beside the output."""
    if name not in weights_file.SHIPPED:
        raise typer.BadParameter(f"choose one of {', '.join(weights_file.SHIPPED)}")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    torch.manual_seed(seed)
    sources = Sources(font_families(fonts), files_in(pdfs or [], ".pdf"), files_in(photographs or [], ".jpg"))
    begun = weights_file.load(start).networks if start else {}

    def real(groups: tuple[str, ...], power: float) -> Collections:
        labelled = pairs(data / "data", groups, test=False)
        planes = slices(data / "data") if groups == OBJECT_GROUPS else ()
        return Collections(
            (pair for pair in labelled if pair.collection not in (leave_out or [])),
            power,
            (one for one in planes if one[0] not in (leave_out or [])),
        )

    if name == "look":
        task = _look_task(begun, look.LookMixture(real(PAGE_GROUPS, 0.5), real(OBJECT_GROUPS, 0.6), sources))
    elif name == "objects":
        task = _objects_task(begun, ObjectsMixture(real(OBJECT_GROUPS, 0.6), sources))
    else:
        scans = real(PAGE_GROUPS, 0.5)
        mixture = PagesMixture(scans, sources, 0.6 if name == "document" else 0.5)
        task = _surround_task(begun, plan or _PAGE_PLANS[name], mixture, teacher or [])
    run = Run(steps, 60 * minutes, rate, seed, workers)
    layers = dict(task.train(run, output.with_suffix(".checkpoint")))
    if name == "document":
        task = _referee_task(begun, task.networks["surround"], PagesMixture(scans, sources, 0.8, plain=True))
        run = replace(run, steps=_REFEREE_SHARE * steps, seconds=_REFEREE_SHARE * run.seconds)
        layers |= task.train(run, output.with_suffix(".referee-checkpoint"))
    inputs = {"look": weights_file.LOOK_INPUT, "objects": weights_file.OBJECTS_INPUT}.get(
        name, weights_file.PAGE_INPUT
    )
    output.write_bytes(Weights(layers, inputs, f"{name}-{version}").to_bytes())


if __name__ == "__main__":
    typer.run(main)
