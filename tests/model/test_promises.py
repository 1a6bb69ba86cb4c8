"""COORD_MODEL_EXAMPLES=2000 runs for longer, and shrinks a history that fails. COORD_MODEL_SEED varies them."""

import os

import pytest

from tests.model.histories import KINDS
from tests.model.machine import explore

LONG, SEED = (int(os.environ.get(name, "0")) for name in ("COORD_MODEL_EXAMPLES", "COORD_MODEL_SEED"))


@pytest.mark.timeout(0 if LONG else 300)
@pytest.mark.parametrize("machine", KINDS)
def test_the_engine_keeps_the_promises(redis, machine):
    explore(machine, redis, LONG or 30, start=SEED, shrink=bool(LONG))
