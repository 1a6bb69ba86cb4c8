"""The job that is running, as an `async def` sees it."""

from coord.api.aio.client import Client
from coord.api.aio.hold import Hold
from coord.api.aio.job import Children
from coord.api.aio.scope import Scope
from coord.flows import running
from coord.flows.running import BaseCurrentJob


class CurrentJob(BaseCurrentJob[Hold], Scope):
    _client: Client

    @property
    def client(self) -> Client:
        return self._client

    @property
    def children(self) -> Children:
        return Children(self._client, self._run.delivery)

    async def settle(self, rate: str, cost: int) -> None:
        """Replaces the weight of one of the task's rates by the true cost, once. It does not wait for Redis."""
        self._run.settle(rate, cost)


def current_job() -> CurrentJob:
    """Raises `RuntimeError` outside a job."""
    return running.current(CurrentJob, asynchronous=True)
