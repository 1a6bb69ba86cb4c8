"""Jobs for a namespace that is about to be damaged."""

import coord
from tests.faults.tasks import echo, gated  # noqa: F401


@coord.task(lock="order:{key}")
def ordered(key, number):
    return number, coord.current_job().token
