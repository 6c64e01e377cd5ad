"""Training the first look: whole images of every kind, at other sizes and in other tones, and its loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from firstspike.calibration.first_look import OUTSIDE, PICTURES
from firstspike.calibration.glimpse import miniature_of, views_of
from firstspike.calibration.survey import survey
from firstspike.neurons import look
from firstspike.neurons.look import CLASSES, LOG_ODDS, MAP, SIDE, VOTES
from firstspike.pixels import frozen
from firstspike.training.damage import capture, few_photons
from firstspike.training.mixtures import field_scene, page_scene
from firstspike.training.network import TorchNetwork, tensor, values_of
from firstspike.training.pool import Collections, Pool, draw
from firstspike.training.scenes import fields, forms, histology, sheets, specimens
from firstspike.training.scenes.canvas import SIZE, any_of, field_like, maybe, spread
from firstspike.training.scenes.desks import on_desk
from firstspike.training.scenes.pages import caption, shadow
from firstspike.training.scenes.scene import Scene, tints_of
from firstspike.training.scenes.sources import Sources
from firstspike.training.scenes.versos import verso

VIEWS_PLAN = "1x32 2x48 3x48 2x64 3x64 2x96 3x96 1x16"
MINIATURE_PLAN = "1x32 2x48 3x48 2x64 3x64 2x96 3x96 3x96 +1x64 3x48 +1x48 3x32 +1x32 3x16 1x24"
_LONGEST = 1500  # pixels per side
_IMAGES, _VIEWS = 16, 9  # per batch, and per image
_RARE_MAPS = 2.5  # the weight of pictures and boxes, which few images have
_PAGE_SHARE = 0.85  # an image that is more picture than this is a picture
_FAIR = {"paper": ("page", "empty")}  # real paper without ink may still show the print on its back
_STROKES_PER_OBJECT = 4.0  # what the size of the other kind is trained towards, in case a user picks that


@dataclass(frozen=True)
class Example:
    views: np.ndarray
    levels: np.ndarray
    miniature: np.ndarray
    miniature_level: float
    kind: str
    bright: bool
    size: float | None
    maps: np.ndarray  # (MAP, MAP, 3), from 0 to 1
    cover: np.ndarray  # the foreground's share of each of the miniature's outputs
    outside_known: bool  # a real micrograph may have a data bar that its labels do not mark


def _part(rng: Generator, scene: Scene, zoom: float, longest: float) -> tuple[slice, ...]:
    """All of the scene, a part of any shape, or a small crop."""
    style = rng.random()
    shares = np.ones(2) if style < 0.55 else rng.uniform(0.35, 1.15, 2).clip(max=1)
    wanted = np.array(scene.image.shape) * shares
    if style > (0.82 if scene.kind == "objects" else 0.93) and scene.kind != "picture":
        wanted = np.minimum(wanted, max(spread(rng, 30, 200) / zoom, 3 * (scene.size or 0)))
    sides = wanted.clip(1, longest / max(zoom, 1)).astype(int)
    corners = rng.integers(scene.image.shape - sides + 1, size=(8 if maybe(rng, 0.85) else 1, 2))
    corner = corners[np.argmax(scene.labels[tuple((corners + sides // 2).T)] > 0)]  # mostly around something
    return tuple(slice(at, at + side) for at, side in zip(corner, sides, strict=True))


def example_of(rng: Generator, scene: Scene) -> Example:
    zoom = 1.0 if maybe(rng, 0.4) else spread(rng, 0.6 if scene.kind == "page" else 0.4, 2.2)
    zoom = spread(rng, 2, 5) if maybe(rng, 0.06) else zoom
    zoom = max(zoom, min(1, (1.3 if scene.kind == "page" else 3) / (scene.size or np.inf)))
    close_up = scene.kind == "objects" and not scene.real and scene.maps is None and maybe(rng, 0.3)
    if close_up and scene.size:
        zoom = float(np.clip(spread(rng, 60, 350) / scene.size, 1, 12))
    part = _part(rng, scene, zoom, spread(rng, 250, 900) if close_up else _LONGEST)
    size = [min(max(round(n * zoom), 8), _LONGEST) for n in scene.image[part].shape[::-1]]
    image = cv2.resize(
        scene.image[part], size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    )
    image, marked = image.astype(np.float32), scene.labels[part] > 0
    maps = np.zeros((MAP, MAP, 3), np.float32)
    if scene.maps is not None:
        maps += cv2.resize(scene.maps[part], (MAP, MAP), interpolation=cv2.INTER_AREA) / np.float32(255)
    if close_up and maybe(rng, 0.55):  # large objects have detail of their own, which is no object
        body = cv2.resize(marked.astype(np.float32), size) + np.float32(rng.uniform(0, 0.6) * maybe(rng, 0.4))
        image += (
            body * scene.contrast * spread(rng, 0.03, 0.35) * field_like(rng, image.shape, spread(rng, 2, 14))
        )
    if scene.kind == "page" and maybe(rng, 0.25):
        image *= cv2.resize(shadow(rng, SIZE), size)
    elif maybe(rng, 0.2):
        image *= np.exp(0.2 * field_like(rng, image.shape, max(size) * spread(rng, 0.3, 1)))
    if scene.kind == "objects" and scene.bright and image.size < 600**2 and maybe(rng, 0.1):
        image = few_photons(rng, image, scene.levels[0], scene.contrast + 1e-3)
    elif maybe(rng, 0.75):
        faint = scene.maps is not None or (not scene.real and scene.kind == "objects")
        deep = scene.kind == "objects" and not scene.real and maybe(rng, 0.6)
        contrast = min(scene.contrast, 20) if faint else scene.contrast
        image = capture(rng, image, contrast if marked.any() else spread(rng, 2, 30), 0.17, deep)
    cells = survey(frozen(image), float(image.min()), float(image.max()))
    rgb = None
    if scene.chroma is not None and maybe(rng, 0.85 if scene.keeps_colour else 0.6):
        mix = spread(rng, 0.5, 1.5) * np.eye(2) + rng.normal(0, 0.2, (2, 2))
        rgb = tints_of(cv2.transform(cv2.resize(scene.chroma[part], (256, 256)), mix))
    elif maybe(rng, 0.25):  # in a false colour, or on tinted paper
        hue = rng.normal(0, spread(rng, 0.05, 2 if scene.kind == "objects" else 0.2), 3)
        rgb = cv2.resize(image, (256, 256))[..., None] * hue
    kind = scene.kind if (marked.any() and not marked.all()) or maps[..., PICTURES].any() else "empty"
    if kind == "empty" and scene.real and scene.kind == "page":
        kind = "paper"
    if maps[..., PICTURES].mean() > _PAGE_SHARE:
        kind = "picture"
    usual = scene.size * zoom if scene.size and kind in ("page", "objects") and marked.any() else None
    views, levels = (np.array(part, np.float32) for part in zip(*views_of(frozen(image), cells), strict=True))
    return Example(
        views,
        levels,
        miniature_of(cells, rgb),
        look.miniature_level(image.shape),
        kind,
        scene.bright,
        usual,
        maps,
        cv2.resize(marked.astype(np.float32), (MAP // 2,) * 2, interpolation=cv2.INTER_AREA),
        not (scene.real and scene.maps is None),
    )


def _varied(rng: Generator, example: Example) -> Example:
    """Turned, mirrored or negated, with some of its views. Maps are learnt with the foreground dark."""
    turns, mirrored = rng.choice(4, p=[0.55, 0.15, 0.15, 0.15]), rng.choice([-1, 1])

    def moved(planes: np.ndarray, axes: tuple[int, int] = (0, 1)) -> np.ndarray:
        planes = np.rot90(planes, turns, axes)
        return np.ascontiguousarray(np.flip(planes, axes[1]) if mirrored < 0 else planes)

    levels = example.levels
    # Every level is drawn once before any is drawn again.
    order = np.argsort(rng.random(len(levels)))
    repeat = np.array([np.sum(levels[order[:index]] == levels[at]) for index, at in enumerate(order)])
    picks = np.resize(order[np.argsort(repeat, kind="stable")], _VIEWS)
    views, miniature, bright = (
        moved(example.views[picks], (1, 2)),
        moved(example.miniature),
        maybe(rng, 0.15 if example.maps[..., PICTURES:].any() and example.kind == "page" else 0.35),
    )
    if bright != example.bright:
        views, miniature = -views, -miniature[..., [0, 2, 1, 3, 4]]
    return replace(
        example,
        views=views,
        levels=levels[picks],
        miniature=miniature,
        bright=bright,
        maps=moved(example.maps),
        cover=moved(example.cover),
    )


def _in_colour(rng: Generator, real: Collections) -> Scene:
    """Tissue or a culture. There are few real ones, and without more, colour would mean a photograph."""
    if not real.sets or maybe(rng, 0.3):
        return any_of(rng, [histology.glands, specimens.section, specimens.culture])(rng)
    nuclei, *others = (real.pick(rng) for _ in range(3))
    if maybe(rng, 0.35):
        return specimens.merged(rng, nuclei, others)
    tissue = histology.restained(rng, nuclei, others[0])
    return specimens.section(rng, tissue) if maybe(rng, 0.35) else tissue


def _illustrated(rng: Generator, sources: Sources) -> Scene:
    if sources.photographs and maybe(rng, 0.25):
        return sheets.plate(rng, sources)
    return forms.form(rng, sources) if maybe(rng, 0.3) else sheets.sheet(rng, sources, 0.85)


def _nearly_blank(rng: Generator, sources: Sources) -> Scene:
    """Without these, a lone word passes for a few objects, and so does the lid beside a blank page."""
    word, shape = caption(rng, sources.fonts), rng.integers(300, 1000, 2)
    ink = word.image / np.float32(np.median(word.image))
    spare, worded = (shape - ink.shape).clip(0), maybe(rng, 0.5)
    margins = [(before, extra - before) for before, extra in zip(rng.integers(spare + 1), spare, strict=True)]
    near = cv2.dilate(labels := np.pad(word.labels, margins) * worded, np.ones((5, 5), np.uint8)) > 0
    grey = np.where(near, np.pad(ink, margins), 1) * rng.uniform(130, 250)
    grey += spread(rng, 0.3, 5) * field_like(rng, grey.shape, 1)
    made = Scene(grey.astype(np.float32), labels, None, False, "page")
    return on_desk(rng, made, sources) if maybe(rng, 0.3 if worded else 0.95) else made


class LookMixture:
    def __init__(self, real_pages: Collections, real_fields: Collections, sources: Sources) -> None:
        pages = Pool(partial(page_scene, real=real_pages, sources=sources, desks=0.55), 120, 6)
        objects = Pool(partial(field_scene, real=real_fields, frames=0.25), 300, 5)
        photographs = partial(sheets.photograph, sources=sources)
        self.makers: dict[Callable[[Generator], Scene], float] = {
            pages.pick: 0.34,
            Pool(partial(_illustrated, sources=sources), 100, 4).pick: 0.2,
            real_pages.pick: 0.06 * bool(real_pages.sets),
            Pool(lambda rng: verso(rng, real_pages.pick(rng)), 150, 2).pick: 0.14 * bool(real_pages.sets),
            partial(_nearly_blank, sources=sources): 0.07,
            objects.pick: 0.42,
            real_fields.pick: 0.43 * bool(real_fields.sets),
            photographs: 0.22 * bool(sources.photographs),
            Pool(partial(_in_colour, real=real_fields), 60, 3).pick: 0.12,
            fields.fibres: 0.04,
            Pool(specimens.plate, 60, 2).pick: 0.1,
            Pool(fields.colony, 40, 4).pick: 0.04,  # a round one on a bare ground is like a dish
            specimens.glow: 0.06,
            fields.plain: 0.11,
            fields.specks: 0.14,
            fields.empty: 0.04,
        }
        self.pool = Pool(lambda rng: example_of(rng, draw(rng, self.makers)(rng)), 4000, 6)

    def __call__(self, rng: Generator) -> list[Example]:
        return [_varied(rng, self.pool.pick(rng)) for _ in range(_IMAGES)]


def view_stimulus(examples: Sequence[Example]) -> Tensor:
    return values_of(look.view_spikes(np.concatenate([one.views for one in examples])))


def miniature_stimulus(examples: Sequence[Example]) -> Tensor:
    return values_of([look.miniature_spikes(one.miniature) for one in examples])


def _vote_loss(votes: Tensor, examples: Sequence[Example]) -> Tensor:
    fair = tensor([np.isin(CLASSES, _FAIR.get(one.kind, one.kind)) for one in examples])
    kinds = (votes[:, :SIDE].detach() + fair.log()).softmax(1)
    sides = tensor([float(one.bright) for one in examples])
    matters = tensor([{"empty": 0, "picture": 0.1, "paper": 0.3}.get(one.kind, 1.0) for one in examples])
    kind = functional.cross_entropy(votes[:, :SIDE], kinds, label_smoothing=0.004)
    return kind + functional.binary_cross_entropy_with_logits(votes[:, SIDE], sides, matters)


def _size_loss(said: Tensor, examples: Sequence[Example]) -> Tensor:
    """`said` holds the sizes and their says, from each view and last from the miniature."""
    ratios = {"page": (1, _STROKES_PER_OBJECT), "objects": (1 / _STROKES_PER_OBJECT, 1)}
    shares = np.array([ratios.get(one.kind, (1, 1)) for one in examples])
    wanted = tensor(np.log2(shares * [[one.size or 1] for one in examples]))
    matters = tensor(np.where(shares == 1, 1, 0.05) * [[one.size is not None] for one in examples])
    usual = tensor([np.append(one.levels, np.float32(one.miniature_level)) for one in examples])[
        ..., None
    ] + tensor(look.USUAL_SIZES)
    each = said[..., :2] + usual
    pooled = ((LOG_ODDS * said[..., 2:]).softmax(1) * each).sum(1)
    missed = partial(functional.smooth_l1_loss, reduction="none", beta=0.3)
    # A view at a fitting level also learns by itself, before the pooling has found it.
    alone = missed(each, wanted[:, None].expand_as(each)) * ((wanted[:, None] - usual).abs() < 2)
    return ((missed(pooled, wanted) + 0.5 * alone.mean(1) + 0.3 * alone[:, -1]) * matters).sum(1).mean()


def loss_of(views: TorchNetwork, miniature: TorchNetwork, examples: Sequence[Example]) -> Tensor:
    near, whole = views(view_stimulus(examples)), miniature(miniature_stimulus(examples))
    excess = sum((out.abs() - 3.9).relu().square().mean() for out in (near, whole))  # spikes carry -4 to 4
    said = near.mean((2, 3)).unflatten(0, (len(examples), -1))
    by_views = LOG_ODDS * ((LOG_ODDS * said[..., look.SAY, None]).softmax(1) * said[..., :VOTES]).sum(1)
    by_miniature = LOG_ODDS * whole[:, :VOTES].mean((2, 3))
    votes = _vote_loss(by_views + by_miniature, examples) + 0.3 * sum(
        _vote_loss(one, examples) for one in (by_views, by_miniature)
    )
    maps = LOG_ODDS * functional.pixel_shuffle(whole[:, look.MAPS], 2)
    wanted = tensor([one.maps for one in examples]).permute(0, 3, 1, 2)
    matters = tensor([[1.0, *[_RARE_MAPS * (not one.bright)] * 2] for one in examples])
    matters[:, OUTSIDE] = tensor([1 if one.outside_known else 0.5 for one in examples])
    places = functional.binary_cross_entropy_with_logits(maps, wanted, matters[..., None, None])
    # Nothing reads this output. Having to find the foreground teaches more than one vote per image does.
    cover = functional.binary_cross_entropy_with_logits(
        LOG_ODDS * whole[:, -1],
        tensor([one.cover for one in examples]),
        tensor([float(one.kind != "picture") for one in examples])[:, None, None],
    )
    sizes = torch.cat([said[..., look.VIEW_SIZES], whole[:, None, look.MINIATURE_SIZES].mean((3, 4))], 1)
    return votes + 1.5 * _size_loss(sizes, examples) + 16 * places + 2 * cover + 4 * excess
