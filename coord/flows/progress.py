"""A job's progress. Noting it is an assignment, and one thread sends the latest of each job a few times a second."""

import threading
import time

from coord import codec
from coord.protocol import ops
from coord.session import identity
from coord.session.session import Session
from coord.session.steps import Op

EVERY = 0.2
MAX_NOTE = 200
NUMBERS = (int, float)

type Latest = tuple[float, float | None, str | None]


class Meter:
    """Of one delivery."""

    def __init__(self, session: Session, job: bytes, token: int) -> None:
        self._session, self._job, self._token = session, job, token
        self._latest: Latest = (0, None, None)
        self._sending: Op | None = None

    def note(self, done: float, total: float | None, note: str | None) -> None:
        if not (type(done) in NUMBERS and (total is None or type(total) in NUMBERS)):
            done, total = _number(done, "done"), None if total is None else _number(total, "total")
        if not (0 <= done < 2**63 and (total is None or 0 <= total < 2**63)):
            raise ValueError(f"done and total must be at least 0 and finite, not {done!r} and {total!r}")
        if not (note is None or isinstance(note, str)):
            raise TypeError(f"note must be a str, not {type(note).__name__}")
        self._latest = done, total, note
        if self not in _ticker.unsent:
            _ticker.add(self)

    def send(self) -> None:
        """While Redis is away, one message waits for it and the rest replace each other."""
        if self._sending and not self._sending.ready:
            return _ticker.add(self)
        done, total, note = self._latest
        packed = codec.encode([done, total, note if note is None else str(note[:MAX_NOTE])], "the progress")
        self._sending = Op(*ops.progress(self._job, self._token, packed))
        with self._session.mutex:
            self._session.post(self._sending)


def _number(value: object, what: str) -> float:
    """Such as NumPy's."""
    if hasattr(value, "__index__"):
        return int(value.__index__())
    if hasattr(value, "__float__"):
        return float(value.__float__())
    raise TypeError(f"{what} must be a number, not {type(value).__name__}")


class _Ticker:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.unsent: set[Meter] = set()
        self._mutex, self._running = threading.Lock(), False

    def add(self, meter: Meter) -> None:
        with self._mutex:
            self.unsent.add(meter)
            if not self._running:
                threading.Thread(target=self._run, name="coord-progress", daemon=True).start()
                self._running = True

    def _run(self) -> None:
        while True:
            time.sleep(EVERY)
            with self._mutex:
                meters, self.unsent = self.unsent, set()
                if not meters:
                    self._running = False
                    return
            for meter in meters:
                meter.send()


_ticker = _Ticker()
identity.after_fork(_ticker.reset)
