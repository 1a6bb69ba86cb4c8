"""Asking a namespace how it is."""

import coord
from coord.flows import repair
from tests.support.waiting import until

KEYS = ("state", "index", "jobs", "backlog", "ended")


def key(space, name):
    return space.keys.all[KEYS.index(name)]


def problems(client):
    return client._driver.run(repair.check()).problems


def repairs(client):
    return client._driver.run(repair.history())


def await_repair(client, count=1):
    """Until there have been so many, and grants go on."""

    def done():
        try:
            return repairs(client).count >= count and not client.snapshot().recovering
        except coord.EngineError:
            return False

    until(done, "the repair")
    assert problems(client) == ()
    return repairs(client)
