"""The `with` blocks that are open on one request.

Python does not tell `__exit__` which `__enter__` it belongs to. The thread, the task and the context may all differ
between the two, as for a generator that a framework drives, so the frame of the `with` statement pairs them.
"""

from coord.flows.hold import BaseHold
from coord.session import owner as owners


class OpenBlocks[H: BaseHold](list[H]):
    __slots__ = ()

    def find(self, frame: object) -> H:
        """The hold whose block this frame is leaving. An `ExitStack` leaves from another frame than it entered."""
        hold = self[-1]
        if hold._frame is frame:
            return hold
        holds = self[::-1]
        for hold in holds:
            if hold._frame is frame:
                return hold
        owner = owners.current()
        own = (hold for hold in holds if hold._owner is owner)
        # An owner whose holds were lost has been replaced, so those are known by their thread and task.
        lost = (h for h in holds if h._owner.thread == owner.thread and h._owner.task is owner.task and h.lost)
        return next(own, None) or next(lost, holds[-1])

    def leave(self, hold: H) -> bool:
        """False if another thread, whose block could not be told from this one's, has just left it."""
        try:
            self.remove(hold)
        except ValueError:
            return False
        hold._frame = None
        return True
