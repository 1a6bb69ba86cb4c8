"""A signal handler or a finalizer may use the client while its own thread is in the middle of a call."""

import pytest

from tests.support.waiting import until

PROGRAM = """
    import gc, signal
    from coord.transport.wire import Wire

    def stream():
        with client.lock("streamed"):
            yield

    def handle(*_):
        try:
            {action}
        except coord.Unavailable as error:
            print("refused:", error)

    def receive(wire, count, plain=Wire.receive):
        if wire is client._driver.link.sender.wire:
            Wire.receive = plain
            signal.raise_signal(signal.SIGUSR1)
        return plain(wire, count)

    gc.disable()
    cycle = [stream()]
    cycle.append(cycle)
    next(cycle[0])
    del cycle
    hold = client.lock("held").acquire()
    signal.signal(signal.SIGUSR1, handle)
    Wire.receive = receive
    while Wire.receive is receive:
        client.ping()
    print("went on")
    input()
"""


@pytest.mark.parametrize(
    ("action", "freed"), [("hold.release()", "held"), ("gc.collect()", "streamed"), ("client.close()", "held")]
)
def test_giving_back_in_the_middle_of_a_call(space, action, freed):
    process = space.python(PROGRAM.format(action=action)).said("went on")
    until(lambda: space.resource(freed) is None)
    assert "refused" not in process.log
    process.tell()
    assert process.wait() == 0


def test_a_call_that_needs_a_reply_is_refused(space):
    process = space.python(PROGRAM.format(action="client.lock('other').acquire()")).said("went on")
    assert "signal handler" in process.log
    space.client().lock("other", wait=30).acquire().release()
    process.tell()
    assert process.wait() == 0
