"""What a process offers the jobs that it runs."""

import threading
from typing import Any

import coord.aio
from coord.api.client import BaseClient
from coord.session import closing
from coord.session.session import Session
from coord.session.stats import ClientStats


def copy_client(model: BaseClient[Any, Any], kind: Any, stats: ClientStats | None = None, **settings: Any) -> Any:
    """Another client of the same namespace, with a lease of its own."""
    client = kind(model._endpoint, model.namespace, model.lease, **settings)
    client._stats = client._driver.session.stats = stats or client._stats
    return client


class JobEnvironment:
    """The jobs' clients are apart from the worker's own, which waits for Redis for ever."""

    def __init__(self, server: str, model: BaseClient[Any, Any]) -> None:
        self.server, self._model = server, model
        self.stats = ClientStats()
        self._clients: dict[bool, Any] = {}
        self._mutex = threading.Lock()

    @property
    def session(self) -> Session:
        session: Session = self._model._driver.session
        return session

    def client(self, asynchronous: bool) -> Any:
        with self._mutex:
            client = self._clients.get(asynchronous)
            if client is None or client._driver.session.closing:
                kind = coord.aio.Client if asynchronous else coord.Client
                client = self._clients[asynchronous] = copy_client(self._model, kind, self.stats)
            return client

    def close(self) -> None:
        """Ends the leases of the jobs' clients, for a process that lives on. It blocks."""
        for client in self._clients.values():
            closing.begin(client._driver.session, keep=lambda _: False)
            client._driver.link.closed.wait(client.lease)
