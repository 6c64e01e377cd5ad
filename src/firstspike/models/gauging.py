"""Checking the first look's size of objects, by a trial of their specialist on one piece of the image."""

from firstspike.calibration.summary import Summary
from firstspike.models.specialists import Objects, Piece
from firstspike.neurons import objects
from firstspike.shapes import sizes
from firstspike.shapes.depth import split_by_depth

_SIDE = 192  # working pixels, so eight usual objects across
_LOOK_WEIGHT = 2  # the first look has the say of this many measured objects


def gauged(specialist: Objects, plane: Summary) -> float:
    """The usual diameter. A network at the wrong scale still finds objects of about their true size."""
    excerpt = plane.excerpt(int(_SIDE * specialist.scale), specialist.level, specialist.span)
    if excerpt is None:
        return specialist.size
    piece = Piece(*excerpt, slice(None))
    tone = objects.fire_input(piece.pixels, specialist.level, specialist.span)
    response = objects.respond(specialist.stimulus(piece, tone), specialist.weights.network("objects"))
    working = objects.at_working_size(tone, specialist.scale)
    found = response.lead(working, objects.CELL, slice(0, len(working))) > 0
    diameters = sizes.diameters(split_by_depth(found, response.depth[: len(found), : found.shape[1]]))
    if not diameters.size:
        return specialist.size
    measured, count = sizes.usual(diameters) * specialist.scale, diameters.size
    return float(specialist.size * (measured / specialist.size) ** (count / (count + _LOOK_WEIGHT)))
