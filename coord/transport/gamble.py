"""Deciding whether to wait actively for something that is usually a moment away."""


class Gamble:
    """Each miss doubles the number of turns that are sat out, so a gamble that keeps losing costs next to nothing."""

    def __init__(self) -> None:
        self._misses = self._to_skip = 0

    def worth_it(self) -> bool:
        if self._to_skip:
            self._to_skip -= 1
            return False
        return True

    def settle(self, won: bool) -> bool:
        if won:
            self._misses //= 2
        else:
            self._to_skip, self._misses = self._misses, min(2 * self._misses + 1, 1023)
        return won
