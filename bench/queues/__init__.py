"""Each library's job queue behind one interface, set up at its fastest. `with_LIBRARY.py` has its `Contender`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module

from bench.trial import Run

PREFETCH = 256


@dataclass(frozen=True)
class Shape:
    slots: int = 32  # of each worker
    workers: int = 1
    pause: float = 0  # the seconds that a job waits
    maximum: int = 0  # of the queue
    semaphore: int = 0  # the limit of one that every job needs
    keys: int = 0  # job N locks key N % keys
    tenants: int = 0  # job N is of tenant N % tenants; a peer has a queue for each, and takes from them in turn
    results: bool = False  # whether a peer must keep them

    @property
    def limited(self) -> bool:
        return bool(self.maximum or self.semaphore or self.keys)

    @property
    def width(self) -> int:
        """How many jobs may run at once."""
        return min(limit for limit in (self.slots * self.workers, self.maximum, self.semaphore, self.keys) if limit)

    def tenant(self, number: int) -> str | None:
        return f"tenant-{number % self.tenants}" if self.tenants else None


class Queue(ABC):
    """Its jobs call `tally.work` or `tally.work_async`. Nothing is closed, as the process is killed."""

    def __init__(self, run: Run, url: str, shape: Shape) -> None:
        self.run, self.url, self.shape = run, url, shape
        self.prefetch = 0 if "no-prefetch" in run.setup else PREFETCH

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def put(self, number: int, body: str = "") -> None: ...

    async def put_many(self, numbers: range) -> None:
        for number in numbers:
            await self.put(number)

    async def put_group(self, numbers: range) -> None:
        """The last job runs once all the others have."""
        raise NotImplementedError

    async def put_chain(self, numbers: range) -> None:
        """Each job runs once the one before it has."""
        raise NotImplementedError

    @abstractmethod
    async def waiting(self) -> int: ...

    def serve(self) -> None:
        """Runs one worker for ever. A worker for asyncio overrides `work`, and any other overrides this."""

        async def main() -> None:
            await self.open()
            await self.work()

        self.run.loop(main())

    async def work(self) -> None:
        raise NotImplementedError


def make(run: Run, url: str, shape: Shape) -> Queue:
    return import_module(f"{__name__}.with_{run.library}").Contender(run, url, shape)
