"""What each shipped network is shown. Real images teach where people draw an edge, and scenes the rest."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training import objects, pages
from firstspike.training.pool import Collections, Pool, draw
from firstspike.training.scenes import fields, forms, heaps, histology, outlined, sheets, specimens
from firstspike.training.scenes import pages as page_scenes
from firstspike.training.scenes.canvas import SIZE, any_of, maybe, spread
from firstspike.training.scenes.collages import collage
from firstspike.training.scenes.desks import on_desk
from firstspike.training.scenes.frames import framed
from firstspike.training.scenes.scene import Scene
from firstspike.training.scenes.soiling import soiled
from firstspike.training.scenes.sources import Sources
from firstspike.training.strangers import stranger, with_strangers

_FIELDS = {
    fields.nuclei: 0.27,
    fields.cells: 0.07,
    fields.packed: 0.08,
    fields.colony: 0.14,
    fields.particles: 0.2,
    heaps.heap: 0.13,
    fields.piles: 0.11,
    fields.tissue: 0.08,
    histology.glands: 0.2,
    fields.bacteria: 0.09,
    fields.spots: 0.07,
    fields.phases: 0.06,
    fields.fibres: 0.06,
    fields.plain: 0.12,
    fields.doublets: 0.15,
    fields.empty: 0.07,
    outlined.bubbles: 0.08,
    outlined.reliefs: 0.04,
    outlined.grains: 0.05,
    specimens.plate: 0.4,
    specimens.well: 0.3,
    specimens.core: 0.04,
    specimens.section: 0.05,
    specimens.culture: 0.04,
    specimens.monolayer: 0.08,
    specimens.chromatin: 0.1,
    specimens.glow: 0.1,
}
_SHEETS = {
    sheets.sheet: 0.44,
    sheets.banded: 0.24,
    sheets.faded: 0.5,
    sheets.shaded: 0.22,
    forms.form: 0.5,
    soiled: 0.24,
    None: 0.55,  # a close-up
}
_CLOSE_UPS = {
    page_scenes.page: 0.38,
    page_scenes.flyleaf: 0.25,
    page_scenes.snapshot: 0.13,
    page_scenes.leaf: 0.7,
    page_scenes.chart: 0.12,
    page_scenes.plan: 0.1,
    page_scenes.poster: 0.16,
    page_scenes.form: 0.18,
    page_scenes.bordered: 0.16,
}
# Real micrographs teach that lettering is no object. These teach that it stays where it is all there is.
_PRINT = {page_scenes.poster: 1, page_scenes.snapshot: 1, page_scenes.flyleaf: 1, page_scenes.caption: 4}


def field_scene(rng: Generator, real: Collections, frames: float) -> Scene:
    """A synthetic field, or a real one in a frame. `frames` is the chance of a frame."""
    if real.sets and maybe(rng, frames / 5):
        return framed(rng, real.pick(rng))
    if "dsb2018_stained" in real.sets and maybe(rng, 0.02):
        return specimens.section(rng, any_of(rng, real.sets["dsb2018_stained"]))
    made = draw(rng, _FIELDS)(rng)
    if made.maps is None and made.size and made.image.shape == (SIZE, SIZE) and maybe(rng, 0.12):
        contrast, free = made.contrast * (1 if made.bright else -1), np.ones(made.labels.shape, bool)
        image, labels = with_strangers(rng, made.image, made.labels, free, contrast, stranger(rng))
        made = replace(made, image=image, labels=labels)
    return framed(rng, made) if made.maps is None and maybe(rng, frames) else made


def page_scene(rng: Generator, real: Collections, sources: Sources, desks: float) -> Scene:
    """A synthetic page, or a real one on a desk. `desks` is the chance of a desk."""
    if real.sets and maybe(rng, desks / 4):
        made = real.pick(rng)
        return on_desk(rng, made.level_for(1000 / np.sqrt(made.image.size) / 1.3), sources)
    whole = draw(rng, _SHEETS)
    close_up = draw(rng, _CLOSE_UPS)
    made = whole(rng, sources) if whole else close_up(rng, sources.fonts)
    cropped = not whole and close_up is page_scenes.form  # on a desk, its frame would be the desk's edge
    return on_desk(rng, made, sources) if maybe(rng, desks) and not (made.crisp or cropped) else made


class ObjectsMixture:
    """Batches for `objects`, with a little print so that large type that is taken for objects is kept."""

    def __init__(self, real: Collections, sources: Sources) -> None:
        self.real, self.sources, self.pool = real, sources, Pool(self._scene, 500, 20)

    def _scene(self, rng: Generator) -> Scene:
        if self.real.sets and maybe(rng, 0.28):
            scene, stroma = self.real.pick(rng), self.real.pick(rng)
            scene = collage(rng, scene) if maybe(rng, 0.75) else scene
            stained = scene.bright and scene.countable and maybe(rng, 0.35)
            return histology.restained(rng, scene, stroma) if stained else scene
        if maybe(rng, 0.9):
            return field_scene(rng, self.real, 0.14)
        made = draw(rng, _PRINT)(rng, self.sources.fonts)
        made = on_desk(rng, made, self.sources) if maybe(rng, 0.25) else made
        pieces = cv2.connectedComponents(made.labels, ltype=cv2.CV_16U)[1]
        return replace(made, labels=pieces, kind="objects", countable=False)

    def __call__(self, rng: Generator) -> list[objects.Sample]:
        side, count = any_of(rng, ((128, 12), (128, 12), (192, 6)))
        real = 0.58 * bool(self.real.sets)
        scenes = [self.real.pick(rng) if maybe(rng, real) else self.pool.pick(rng) for _ in range(count)]
        return [
            objects.draw_sample(rng, one, side, objects.zoom_for(rng, one), not one.real or maybe(rng, 0.7))
            for one in scenes
        ]


class PagesMixture:
    """Batches for `pages` and `document`, with a few fields and photographs to make a wrong guess cheap."""

    def __init__(
        self, real: Collections, sources: Sources, real_share: float = 0.5, plain: bool = False
    ) -> None:
        """With `plain`, crops keep their size and many their tones, as the referee needs."""
        self.real, self.sources, self.pool = real, sources, Pool(self._scene, 240, 18)
        self.real_share, self.plain = real_share * bool(real.sets), plain

    def _scene(self, rng: Generator) -> Scene:
        if maybe(rng, 0.06):
            return any_of(rng, [fields.fibres, fields.nuclei, fields.spots, fields.phases, fields.empty])(rng)
        if self.sources.photographs and maybe(rng, 0.02):
            return sheets.photograph(rng, self.sources)
        return page_scene(rng, self.real, self.sources, 0.27)

    def sample(self, rng: Generator, side: int) -> pages.Sample:
        if maybe(rng, self.real_share):
            scene, zooms = self.real.pick(rng), draw(rng, {(1, 1): 0.35, (0.7, 1.4): 0.35, (0.42, 3.4): 0.3})
        else:
            scene, zooms = self.pool.pick(rng), draw(rng, {(1, 1): 0.7, (1, 3): 0.3})
        if self.plain:
            return pages.draw_sample(rng, scene, side, 1, maybe(rng, 0.65))
        return pages.draw_sample(rng, scene, side, spread(rng, *zooms))

    def __call__(self, rng: Generator) -> list[pages.Sample]:
        # Batches have about the same area. Large crops hold neurons that are far from any edge.
        side, count = draw(rng, {(192, 16): 1, (256, 10): 3, (384, 5): 1.5, (512, 3): 0.5})
        return [self.sample(rng, side) for _ in range(count)]
