"""What a flow can wait for: the reply to an operation, or news from the inbox."""

from collections.abc import Callable, Generator
from typing import Any

from coord.session.lease import NEVER


class Step:
    """A driver waits until `ready` or `until`. `wake` only tells it to look again."""

    listens = False  # whether someone has to read the inbox meanwhile
    ready = False
    until = NEVER
    started = 0.0
    error: Exception | None = None
    wake: Callable[[], object] | None = None

    def rouse(self) -> None:
        """Under the mutex."""
        if self.wake is not None:
            try:  # noqa: SIM105
                self.wake()
            except RuntimeError:
                pass  # an interrupt came between an earlier wake and the line below
            self.wake = None

    def signal(self) -> None:
        self.ready = True
        self.rouse()

    def fail(self, error: Exception) -> None:
        if not self.ready:
            self.error = error
            self.signal()


class Op(Step):
    """One operation of the engine, as a function of coord.protocol describes it."""

    cost = 1  # its share of a batch
    durable = False  # counts only once a replica has it
    grows = False  # is refused when Redis is full; it is durable too
    persistent = False  # is still sent after its caller has stopped waiting
    plain = False  # is a `Transfer`
    queued = sent = False
    reply: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def take_reply(self, reply: Any) -> None:
        """Takes in the reply, under the session's mutex. After an interrupt it may run again."""
        self.reply = reply

    def recall(self) -> None:
        """The lease that it was sent under has been replaced. It may have run, and may be sent again."""

    def wanted(self) -> bool:
        return self.persistent or not self.ready

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.reply


class DurableOp(Op):
    durable = True


class Transfer(Op):
    """It has a plain command too, which is sent after the call that it is part of."""

    plain = True
    answer: Any = None  # to that command

    def command(self, key: bytes) -> tuple[bytes, ...]:
        raise NotImplementedError


class Cleanup(Op):
    """Gives something back. Its caller is never told of a failure, because it is tried until it works."""

    persistent = True

    def fail(self, error: Exception) -> None:
        self.signal()


class News(Step):
    listens = True


type Flow[T] = Generator[Step, None, T]


def ask(op: Op) -> Flow[Any]:
    yield op
    return op.result()
