"""An inner block never gives back what an outer one holds."""

import itertools
import sys
from contextlib import suppress

from tests.client.test_threads import PACKAGE


def interrupt_at_loop(turn):
    """A tracer that raises where Python also handles signals: as a loop goes round."""
    turns, lines = itertools.count(), {}

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(f"{PACKAGE}/flows"):
            return None
        back = frame.f_lasti < lines.get(frame, 0) and frame.f_code.co_name in ("_let_go", "enter_again")
        lines[frame] = frame.f_lasti
        if event == "line" and back and next(turns) == turn:
            raise KeyboardInterrupt
        return trace

    return trace


def test_ctrl_c_around_an_inner_block_leaves_the_outer_ones_held(space):
    client = space.client()
    for turn in itertools.count():
        finished = False
        with client.lock("a"), client.lock("b"):
            with suppress(KeyboardInterrupt):
                sys.settrace(interrupt_at_loop(turn))
                try:
                    with client.lock("a", "b", reentrant=True):
                        pass
                    finished = True
                finally:
                    sys.settrace(None)
            assert [client.lock(key).locked() for key in "ab"] == [True, True]
        assert not client.lock("a", "b").locked()
        if finished:
            break
    assert turn > 2
