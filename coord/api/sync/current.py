"""The job that is running, as a `def` sees it."""

from coord.api.sync.client import Client
from coord.api.sync.hold import Hold
from coord.api.sync.job import Children
from coord.api.sync.scope import Scope
from coord.flows import running
from coord.flows.running import BaseCurrentJob


class CurrentJob(BaseCurrentJob[Hold], Scope):
    _client: Client

    @property
    def client(self) -> Client:
        return self._client

    @property
    def children(self) -> Children:
        """In a group's `then` or `otherwise`, the group's jobs. In any other job it is empty."""
        return Children(self._client, self._run.delivery)

    def settle(self, rate: str, cost: int) -> None:
        """Replaces the weight of one of the task's rates by the true cost, once. It does not wait for Redis."""
        self._run.settle(rate, cost)


def current_job() -> CurrentJob:
    """Raises `RuntimeError` outside a job."""
    return running.current(CurrentJob, asynchronous=False)
