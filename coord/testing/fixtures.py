"""pytest fixtures. They are available wherever coord is installed."""

from collections.abc import Generator, Iterator
from uuid import uuid4

import pytest

import coord
from coord.api.client import BaseClient, follow_environment


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests() -> Generator[None]:
    """A module that the tests import may make a client before any fixture has given it a server."""
    BaseClient.may_lack_url = True
    return (yield)


def pytest_collection_finish() -> None:
    BaseClient.may_lack_url = False


@pytest.fixture(scope="session")
def coord_url() -> Iterator[str]:
    """The URL of a throwaway server, which lasts for the test session."""
    from coord.localserver import LocalServer

    with LocalServer() as server:
        yield server.url


@pytest.fixture
def coord_client(coord_url: str) -> Iterator[coord.Client]:
    """A client of a new namespace. Workers and clients with no URL of their own use it too, whenever they were made."""
    try:
        with pytest.MonkeyPatch.context() as environment:
            environment.delenv("COORD_CLIENT", raising=False)
            environment.setenv("COORD_TESTING", "1")  # for coord.contrib, whose settings name a server too
            environment.setenv("COORD_URL", coord_url)
            environment.setenv("COORD_NAMESPACE", f"test-{uuid4().hex}")
            follow_environment()
            with coord.Client() as client:
                yield client
    finally:
        follow_environment()
