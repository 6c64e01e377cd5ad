"""One offline HTML page about a count: sizes, the count of each image, and the riskiest overlays first."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from firstspike.batch.report import BatchReport, page_name, riskiest_first
from firstspike.batch.running import Outcome
from firstspike.batch.tables import Tables
from firstspike.objects.summary import size_distribution
from firstspike.reports.pages import templates


def _diameters(tables: Tables, outcomes: Sequence[Outcome]) -> tuple[np.ndarray, str]:
    """Of all objects, in micrometres if all have them."""
    found: dict[str, list[np.ndarray]] = {"diameter_um": [], "diameter": []}
    for outcome in outcomes:
        for _, part in tables.parts(tables.objects, outcome):
            for name in found.keys() & set(part.dtype.names or ()):
                found[name].append(part[name].astype(np.float32))
    physical = len(found["diameter_um"]) == len(found["diameter"])
    diameters = np.concatenate([[], *found["diameter_um" if physical else "diameter"]])
    return diameters, "\N{MICRO SIGN}m" if physical else "px"


def write_count_report(
    file: BinaryIO, report: BatchReport, tables: Tables, outcomes: Sequence[Outcome], folder: Path
) -> None:
    """Links to the overlays are relative to `folder`, where the page will lie."""
    ordered = riskiest_first(outcomes)
    ranks = {id(note): rank for rank, (_, note) in enumerate(ordered)}
    images = [
        (page_name(outcome, note), ranks[id(note)], note, row)
        for outcome in outcomes
        for note, row in zip(outcome.notes, tables.summaries(outcome), strict=True)
    ]
    diameters, unit = _diameters(tables, outcomes)
    page = templates().get_template("count.html")
    page.stream(
        failed=[outcome for outcome in outcomes if outcome.error],
        images=images,
        most=max((note.objects for _, note in ordered), default=0),
        diameters=diameters,
        unit=unit,
        sizes=size_distribution({"diameter": diameters}),
        cards=report.cards(ordered, folder),
    ).dump(file, "utf-8", "backslashreplace")
