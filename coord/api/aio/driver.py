"""Runs flows on an event loop."""

import asyncio
from asyncio import AbstractEventLoop, Future
from functools import partial

from coord.session.lease import NEVER, clock
from coord.session.steps import Flow, Op, Step
lazy from coord.transport.link import Link
lazy from coord.transport.loop import Port


class Driver:
    def __init__(self, link: Link) -> None:
        self.link, self.session = link, link.session
        self._ports: dict[AbstractEventLoop, Port] = {}

    def port(self) -> Port:
        """Under the mutex. A client may outlive a loop, or serve several."""
        loop = asyncio.get_running_loop()
        port = self._ports.get(loop)
        if port is None:
            for closed in [old for old in self._ports if old.is_closed()]:
                self._ports.pop(closed).close()
            port = self._ports[loop] = Port(self.link, loop)
        return port

    def leave_loop(self) -> None:
        with self.session.mutex:
            if self.session.closed:
                self.port().close()

    async def run[T](self, flow: Flow[T]) -> T:
        try:
            while True:
                step = next(flow)
                if isinstance(step, Op):
                    while future := self.begin(step):
                        await future
                else:
                    await self.wait(step)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    def begin(self, op: Op) -> Future[None] | None:
        """Sends the operation soon. Returns what to await before asking again, or None once it is over."""
        if op.ready:
            return None
        with self.session.mutex:
            if not op.queued:
                self.session.submit(op)
            if op.ready:
                return None
            port = self.port()
            future = port.loop.create_future()
            op.wake = partial(port.resolve, future)
            port.plan_flush()
        return None if op.ready else future

    async def wait(self, step: Step) -> None:
        while (left := step.until - clock()) > 0:
            with self.session.mutex:
                if step.ready:
                    return
                port = self.port()
                future = port.loop.create_future()
                step.wake = wake = partial(port.resolve, future)
                if step.listens:
                    port.listen()
            timer = port.loop.call_later(left, wake) if left < NEVER else None
            try:
                await future
            finally:
                if timer:
                    timer.cancel()
