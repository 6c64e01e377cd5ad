"""How large an image may be."""

MOST_PIXELS = 700_000_000  # held in memory at once; A0 at 600 dpi has 558 million
MOST_BLOCKWISE_PIXELS = 10**13  # read block by block; a cubic millimetre at 50 nm has 8 x 10^12
# A network pads a plane to its stride, so a thinner plane costs as much as one of this thickness.
THIN_SIDE = 64
LONGEST_THIN_PLANE = 1_000_000
