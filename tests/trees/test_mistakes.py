"""What people try first with chains and groups gets an error that says what to do."""

import pytest

from coord import Group
from tests.trees.tasks import echo


@pytest.fixture
def client(space):
    return space.client()


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda client: [echo.call(1), echo.call(2)], r"several as coord\.Group\(calls\)"),
        (lambda client: (echo.call(n) for n in range(2)), r"return coord\.Group\(calls\)"),
        (lambda client: {"next": Group([])}, "returns it by itself"),
        (lambda client: echo, r"returns task\.call"),
        (lambda client: client.job("a"), "use its id"),
    ],
)
def test_work_in_a_result_or_an_argument(client, make, advice):
    with pytest.raises(TypeError, match=f"the result: .*{advice}"):
        echo.encode_result(make(client))
    with pytest.raises(TypeError, match=f"argument .*{advice}"):
        echo.call(make(client))


@pytest.mark.parametrize(
    ("attempt", "advice"),
    [
        (lambda client: client.enqueue([echo.call(1)]), "use enqueue_many or a coord.Group"),
        (lambda client: client.enqueue_many(Group([])), "or a group, use enqueue"),
        (lambda client: client.enqueue_many([Group([])]), "give each group to enqueue"),
        (lambda client: client.enqueue(Group([]), id="g", debounce=1), "a task that returns the group"),
        (lambda client: echo.enqueue(1), r"client\.enqueue\(echo\.call"),
    ],
)
def test_the_wrong_way_to_enqueue(client, attempt, advice):
    with pytest.raises(TypeError, match=advice):
        attempt(client)


def test_a_child_cannot_be_debounced():
    with pytest.raises(ValueError, match="cannot be debounced"):
        Group([echo.call(1).options(debounce=1)])
