"""What a scope or a job knows of the client that made it, which imports them."""

from typing import Protocol


class Driven[D](Protocol):
    @property
    def _driver(self) -> D: ...
