"""What the check finds, and what a rebuild makes of it."""

import re
from contextlib import suppress

import pytest

from coord.protocol import ops, queries, script, verdicts
from tests.repair.stand import KEEP, NO_LEASE, SECOND, TERM, Refused, lock, order, pack


def test_the_check_knows_every_list():
    """A rebuild empties them all, so one that it does not know would stay empty."""
    sources = script.sources()
    known = re.findall(r"(\w+) = ", sources["repair.subjects"].partition("M.OF_LIST = {")[2].partition("\n}")[0])
    assert set(re.findall(r"(\w+) = list\(", sources["store.lists"])) == set(known)


def harms(scene):
    for key, items in scene.contents().items():
        for item, value in items.items():
            if item == b"History" or item.endswith(b"due\xfd" + scene.leases["holder"]):  # the next renewal makes them
                continue
            if value is None:
                yield item, ("ZREM", key, item)
            else:
                yield item, ("HDEL", key, item)
                if item[:1] not in b"bon~u":  # the engine does not read these
                    yield item, ("HSET", key, item, "garbled")
        if None in items.values():
            yield from ((item, ("ZADD", key, 0, item)) for item in {entry[:1] + b"!" for entry in items})


def test_any_field_or_entry_may_be_removed_or_garbled(scene):
    saved, everything = scene.save(), list(harms(scene))
    assert len(everything) > 150
    for item, harm in everything:
        scene.load(saved)
        scene.redis.execute_command(*harm)
        scene.now += 2 * SECOND
        with suppress(Refused):
            assert scene.call("waiter", ops.acquire(b"tsecond", lock("k"))) < 0, harm
        for _ in range(3):  # the check takes several steps
            scene.now += SECOND
            with suppress(Refused):
                scene.beat("holder")
        scene.check_in()
        assert (scene.repairs().count, scene.problems()) == (1, []), harm
        assert scene.call("waiter", ops.acquire(b"tw", lock("k"), asked=scene.asked)) < 0, harm
        assert set(scene.WAITING) - set(scene.drain()) <= {item[1:]}, harm
        assert scene.call("holder", ops.status(b"jparent")) in (b"done", b"failed") or item == b"jparent", harm
        assert scene.problems() == [], harm


def test_a_rebuild_of_a_whole_namespace_loses_nothing(scene):
    saved = scene.save()
    scene.check_in()
    expected = scene.drain()
    scene.load(saved)
    scene.call("holder", ops.rebuild())
    scene.check_in()
    assert (scene.repairs().count, scene.repairs().lost) == (1, [])
    started = scene.drain()
    assert len(started) == len(expected)
    assert [name for name in started if name in (b"first", b"second", b"third")] == [b"first", b"second", b"third"]
    assert set(scene.WAITING) <= set(started)
    assert scene.call("holder", ops.status(b"jparent")) == b"done"
    assert scene.call("holder", ops.locked(b"ld"))


def test_an_unreadable_job_is_kept_aside_and_named(scene):
    scene.redis.hset(scene.keys.jobs, "jacme1", "garbled")
    with pytest.raises(Refused, match="ENGINE"):
        scene.claim()
    scene.check_in()
    assert scene.redis.hget(scene.keys.jobs, "!jacme1") == b"garbled"
    assert b"job 'acme1', whose unreadable record is now the field !jacme1" in scene.repairs().lost


@pytest.fixture
def crowded(scene):
    for page in range(20):
        scene.enqueue(*[order(b"n%d.%d" % (page, number), lock(f"key{number % 50}")) for number in range(100)])
    return scene


@pytest.mark.parametrize("failing_over", [False, True])
def test_a_long_rebuild_takes_bounded_steps_and_renews_leases(crowded, failing_over):
    crowded.redis.delete(crowded.keys.state)
    steps = 0
    with suppress(Refused):
        while steps < 500:
            assert crowded.beat("holder").paused == 0
            assert len(crowded.sent) < 4000
            crowded.now, steps = crowded.now + TERM // 3, steps + 1
            crowded.history += failing_over and steps == 10
            if steps == 5:
                with pytest.raises(Refused, match="being repaired"):
                    crowded.call("waiter", ops.acquire(b"tsecond", lock("k")))
    assert 10 < steps < 500
    crowded.now -= TERM // 3
    crowded.join("waiter")
    assert crowded.call("waiter", ops.acquire(b"tsecond", lock("k"))) < 0  # its holder has yet to check in
    crowded.check_in()
    assert crowded.problems() == []
    queue = crowded.send(b"", NO_LEASE, queries.queue(b"q"))
    assert queue.waiting + queue.scheduled == 2000 + len(crowded.WAITING) + 2  # and the group's children


def test_the_check_finds_nothing_while_the_namespace_is_in_use(crowded):
    cursor, steps = b"", 0
    while cursor is not False:
        step = crowded.send(b"", NO_LEASE, queries.check(cursor))
        assert step.problems == []
        cursor, steps = step.cursor, steps + 1
        for run in crowded.claim():
            crowded.report(run, (b"done", b"", 0, b""))
        crowded.enqueue(order(b"meanwhile%d" % steps, lock("key1")))
    assert steps > 5


def test_damage_that_keeps_coming_back_is_mended_ever_more_rarely(scene):
    for _ in range(120):
        scene.redis.zadd(scene.keys.all[4], {"stray": 0})
        scene.now += SECOND
        with suppress(Refused):
            scene.beat("holder")
        scene.join("holder")
    assert 3 < scene.repairs().count < 10


def test_a_record_that_can_be_read_but_not_filed_does_not_stop_the_rebuild(scene):
    stored = scene.redis.hget(scene.keys.jobs, "jthird")
    scene.redis.hset(scene.keys.jobs, "jthird", stored + pack({"kept": []}))
    scene.call("holder", ops.rebuild())
    scene.check_in()
    assert scene.redis.hexists(scene.keys.jobs, "!jthird")
    assert scene.problems() == []


@pytest.mark.parametrize("lost", ["index", "backlog", "ended"])
def test_no_new_job_passes_an_older_one_on_its_lock_before_a_lost_key_is_noticed(scene, lost):
    scene.report(scene.runs.pop(b"first"), verdicts.done(b"", KEEP))
    scene.redis.delete(scene.keys.state.replace(b":state", f":{lost}".encode()))
    with suppress(Refused):
        scene.enqueue(order(b"fourth", lock("order")))
        scene.runs |= {run.id[1:]: run for run in scene.claim()}
    with suppress(Refused):
        scene.beat("holder")
    scene.check_in()
    assert [name for name in scene.drain() if name in (b"second", b"third", b"fourth")][:2] == [b"second", b"third"]
