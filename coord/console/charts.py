"""The scale of a chart of the last hour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from coord.inspect.history import Minute


@dataclass(frozen=True)
class Chart:
    points: list[tuple[datetime, int | None]]
    top: int  # a round number at or above the peak
    peak: int
    total: int


def chart(minutes: Sequence[Minute], count: str) -> Chart:
    points = [(minute.at, getattr(minute, count)) for minute in minutes]
    known = [value for _, value in points if value is not None]
    peak = max(known, default=0)
    unit = 10 ** int(math.log10(peak or 1))
    top = next(step * unit for step in (2, 4, 6, 8, 10) if step * unit >= peak)
    return Chart(points, top, peak, sum(known))
