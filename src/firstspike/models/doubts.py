"""What the output neurons' leads, and calibration, say about how far to trust a mask."""

from collections.abc import Iterable
from typing import NamedTuple

from firstspike.calibration.polarity import CLOSE_VOTE

# A few specks without one sure pixel among them are grain. Faint content is more than a few specks.
_MOST_SPECKS = 5e-4
_ONE_SPECK = 12  # pixels, which even the smallest picture may have
# Where the worst tenth of the training images parts from their better half.
_MOST_UNSURE = 0.06
_WIDE_BORDER = 0.25  # of the picture; wider than a lid's rim


class Tally(NamedTuple):
    """How many pixels are foreground with a chance above 5, 27, 50, 73 and 95%."""

    possible: int
    plausible: int
    found: int
    likely: int
    sure: int

    def is_blank(self, pixels: int) -> bool:
        return self.sure == 0 and self.found <= max(_MOST_SPECKS * pixels, _ONE_SPECK)

    @property
    def unsure(self) -> float:
        """The expected number of wrong pixels over twice the foreground: about 1 - F-measure."""
        close, wider = self.plausible - self.likely, self.possible - self.sure
        return (0.38 * close + 0.13 * (wider - close)) / max(2 * self.found, 1)  # each band's mean error


NOTHING = Tally(0, 0, 0, 0, 0)


def total(tallies: Iterable[Iterable[int]]) -> Tally:
    return Tally(*(int(sum(counts)) for counts in zip(*tallies, strict=True)))


def doubts(
    tally: Tally, pixels: int, vote: float | None, border_share: float, misfit: bool, dots: bool
) -> tuple[str, ...]:
    blank = not tally.found
    reasons = {
        "much of the foreground is hard to tell from the background": not blank
        and tally.unsure > _MOST_UNSURE,
        "it seems blank, but has faint or tiny marks": blank
        and (dots or tally.plausible > _MOST_SPECKS * pixels),
        "it is unclear which side is foreground": not blank and vote is not None and abs(vote) < CLOSE_VOTE,
        f"a plain border, {border_share:.0%} of the picture, was cleared": border_share > _WIDE_BORDER,
        "its grey levels are far from those that the model was calibrated on": misfit,
    }
    return tuple(reason for reason, holds in reasons.items() if holds)
