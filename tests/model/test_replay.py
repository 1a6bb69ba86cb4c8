"""A long reply is kept apart from its lease's record, and is repeated and removed all the same."""

from coord.session import batches
from coord.session.steps import Op


def test_a_long_reply_is_repeated_and_then_removed(space):
    client = space.client()
    hold = client.lock(*(f"{n:0500}" for n in range(10))).acquire()
    link = client._driver.link
    lease, wire = link.session.lease, link.primary.connect()
    lease.sequence += 1
    call = batches.pack(lease, lease.sequence, [Op(b"inspect", b"names", b"hl", b"", 10), Op(b"inspect", b"summary")])
    first = link.primary.engine.run(wire, call)[0]
    assert len(first) > 5000
    assert link.primary.engine.run(wire, call)[0] == first
    wire.close()
    hold.release()
    assert not [field for field in space.contents()["state"] if field.startswith(b"A")]
