"""A request as a decorator: the body runs with the lock held, or it does not run."""

import asyncio
import functools
from contextlib import asynccontextmanager, contextmanager

import pytest

import coord
import coord.aio

ran = []


@pytest.fixture
def client(space):
    ran.clear()
    return space.client()


@pytest.fixture
def aio_client(space, client):
    return space.client(coord.aio.Client)


async def coroutine():
    ran.append(True)


def generator():
    yield ran.append(True)


async def async_generator():
    yield ran.append(True)


class CoroutineObject:
    __call__ = staticmethod(coroutine)


class GeneratorObject:
    __call__ = staticmethod(generator)


def wrapped(function, through=lambda result: result):
    return functools.wraps(function)(lambda: through(function()))


@pytest.mark.parametrize(
    "function",
    [
        generator,
        async_generator,
        contextmanager(generator),
        asynccontextmanager(async_generator),
        functools.partial(generator),
        staticmethod(generator),
        classmethod(contextmanager(generator)),
        GeneratorObject(),
        GeneratorObject,
        property(coroutine),
        functools.cached_property(coroutine),
    ],
)
def test_what_neither_client_can_guard_is_refused_at_once(client, aio_client, function):
    for each in (client, aio_client):
        with pytest.raises(TypeError, match=r"`with` block|below"):
            each.lock("k")(function)


@pytest.mark.parametrize("function", [coroutine, functools.partial(coroutine), CoroutineObject()])
def test_an_async_def_is_for_the_asyncio_client(client, aio_client, function):
    with pytest.raises(TypeError, match=r"coord\.aio\.Client"):
        client.lock("k")(function)
    guarded = aio_client.lock("k", wait=0)(function)
    with client.lock("k"), pytest.raises(coord.Busy):
        asyncio.run(guarded())
    asyncio.run(guarded())
    assert ran == [True]


@pytest.mark.parametrize("hide", [wrapped, lambda function: lambda: function()])
@pytest.mark.parametrize(
    "function", [coroutine, generator, async_generator, contextmanager(generator), asynccontextmanager(async_generator)]
)
def test_a_body_that_would_run_after_the_call_never_runs(client, aio_client, hide, function):
    async def passes_on():
        return function()

    with pytest.raises(TypeError, match="without the lock"):
        client.lock("k")(hide(function))()
    with pytest.raises(TypeError, match="without the lock"):
        asyncio.run(aio_client.lock("k")(passes_on)())
    with pytest.raises(TypeError, match="below"):
        aio_client.lock("k")(hide(function))
    assert not ran
    assert not client.lock("k").locked()


def test_a_wrapper_cannot_hand_the_body_to_a_task_or_an_iterator(client):
    async def main():
        with pytest.raises(TypeError, match="without the lock"):
            client.lock("k")(wrapped(coroutine, asyncio.ensure_future))()
        await asyncio.sleep(0)

    asyncio.run(main())
    with pytest.raises(TypeError, match="without the lock"):
        client.lock("k")(wrapped(generator, enumerate))()
    assert not ran


def test_a_wrapper_that_runs_the_body_is_locked(client):
    async def look():
        return client.lock("k").locked()

    def looks():
        yield client.lock("k").locked()

    assert client.lock("k")(wrapped(look, asyncio.run))() is True
    assert client.lock("k")(wrapped(looks, list))() == [True]


def test_a_function_may_return_a_generator_expression_or_a_file(client, tmp_path):
    @client.lock("k")
    def rows():
        found = [client.lock("k").locked()]
        return (row for row in found)

    assert list(rows()) == [True]
    with client.lock("k")(lambda: (tmp_path / "file").open("w"))() as file:
        assert not file.closed


def test_a_rate_is_spent_by_the_call_whatever_it_returns(space, client):
    space.keep("rates")
    guarded = client.rate("r", 1, per=3600, wait=0)(lambda: generator())
    assert list(guarded()) == [None]
    with pytest.raises(coord.Busy):
        guarded()


def test_methods_stay_what_they_are(client, aio_client):
    class Account:
        @client.lock("k:{number}")
        @staticmethod
        def static(number):
            return client.lock(f"k:{number}").locked()

        @client.lock("k:{cls.__name__}")
        @classmethod
        def of_class(cls):
            return client.lock("k:Account").locked()

        @aio_client.lock("k:{number}")
        @staticmethod
        async def awaited(number):
            return client.lock(f"k:{number}").locked()

    for it in (Account, Account()):
        assert (it.static(1), it.of_class(), asyncio.run(it.awaited(2))) == (True, True, True)


@pytest.mark.parametrize("hide", [lambda task: task, wrapped, staticmethod, functools.partial])
def test_a_lock_above_a_task_points_to_its_option(client, aio_client, hide):
    for each, function in ((client, lambda: None), (aio_client, coroutine)):
        with pytest.raises(TypeError, match="lock="):
            each.lock("k")(hide(coord.Task(function, {"name": "decorated"})))
