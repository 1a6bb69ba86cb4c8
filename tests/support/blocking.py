"""The asyncio client behind the threaded one's interface, so that one suite tests both.

Each thread of a test is played by one task on a shared event loop.
"""

import asyncio
import inspect
import threading
from concurrent.futures import Future

import coord.aio

WRAPPED = (coord.aio.Client, coord.aio.Request, coord.aio.Hold, coord.aio.Scope, coord.aio.Job, coord.aio.Selection)


class Stage:
    def __init__(self):
        self.loop, self._local, self._actors = asyncio.new_event_loop(), threading.local(), []
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    async def _act(self, orders):
        while True:
            try:
                order = await orders.get()
            except asyncio.CancelledError:
                continue  # a loss interrupts the block; tests/client/test_asyncio.py looks at that
            if order is None:
                return
            function, done = order
            try:
                result = function()
                done.set_result(await result if inspect.iscoroutine(result) else result)
            except BaseException as error:
                done.set_exception(error)
            order = function = done = result = None

    def call(self, function):
        if not hasattr(self._local, "orders"):
            orders = self._local.orders = asyncio.Queue()
            self._actors.append((orders, asyncio.run_coroutine_threadsafe(self._act(orders), self.loop)))
        done = Future()
        self.loop.call_soon_threadsafe(self._local.orders.put_nowait, (function, done))
        return self.wrap(done.result())

    def wrap(self, value):
        if isinstance(value, list):
            return [self.wrap(item) for item in value]
        return Blocking(self, value) if isinstance(value, WRAPPED) else value

    def close(self):
        for orders, actor in self._actors:
            self.loop.call_soon_threadsafe(orders.put_nowait, None)
            actor.result(30)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


class Blocking:
    def __init__(self, stage, target):
        self._stage, self.target = stage, target

    def __getattr__(self, name):
        value = getattr(self.target, name)
        if not inspect.ismethod(value):
            return value
        return lambda *args, **kwargs: self._stage.call(lambda: value(*args, **kwargs))

    def __len__(self):
        return len(self.target)

    def __bool__(self):
        return bool(self.target)

    def __enter__(self):
        return self._stage.call(self.target.__aenter__)

    def __exit__(self, *error):
        return self._stage.call(lambda: self.target.__aexit__(*error))
