"""A long reply is kept apart from its lease's record, and is repeated and removed all the same."""

from coord import Lock
from coord.protocol import queries


def test_a_long_reply_is_repeated_and_then_removed(world):
    client, rig = world.join(b"client"), world.rig
    for _ in range(50):
        hold = world.ask(client, Lock("k", shared=True))
    world.call(client, queries.holders(b"lk", b""))
    lease, sequence, batch, reply = client.sent[-1]
    assert rig.redis.hexists(rig.keys.state, b"A" + lease)
    assert rig.send(lease, sequence, *batch).reply == reply
    world.release(hold)
    assert not rig.redis.hexists(rig.keys.state, b"A" + lease)
