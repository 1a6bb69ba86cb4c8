"""Each Redis command of the main operations fails in turn."""

import pytest

from coord.protocol import ops, verdicts
from tests.repair.stand import KEEP, POOL, RATE, SECOND, TERM, Refused, lock, order


def report(scene, verdict):
    run = scene.runs[b"first"]
    return ops.report([(run.id, run.token, *verdict)])


def outlive_the_others(scene, failing):
    scene.now += TERM - SECOND
    scene.beat("waiter")
    scene.now += 3 * SECOND // 2
    return scene.beat("waiter", failing)


def one_call(who, operation):
    return lambda scene, failing: scene.call(who, operation(scene), failing=failing)


OPERATIONS = {
    "acquire": one_call("waiter", lambda _: ops.acquire(b"tnew", lock("free") + RATE, term=TERM)),
    "wait": one_call("waiter", lambda _: ops.acquire(b"tnew", lock("free") + POOL)),
    "release": one_call("holder", lambda _: ops.release(b"tdetached")),
    "hand-over": one_call("holder", lambda _: ops.release(b"tk")),
    "enqueue": one_call(
        "holder", lambda _: ops.enqueue([order(b"a", lock("x"), b"acme"), order(b"b", body=b"b" * 600)])
    ),
    "claim": one_call("worker", lambda _: ops.claim(1)),
    "report": one_call("worker", lambda scene: report(scene, verdicts.done(b"r" * 600, KEEP))),
    "retry": one_call("worker", lambda scene: report(scene, verdicts.retry(b"error", SECOND, True))),
    "group": one_call("worker", lambda scene: report(scene, verdicts.continued(scene.plan))),
    "cancel": one_call("holder", lambda _: ops.change_job(b"cancel", b"jparent")),
    "beat": lambda scene, failing: scene.beat("worker", failing),
    "expiry": outlive_the_others,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_call_has_all_of_its_effect_or_none(scene, name):
    """The time stands still, so the stored bytes can be compared: no hold is doubled, and no job is lost."""
    operation, saved = OPERATIONS[name], scene.save()

    def outcome(failing):
        scene.load(saved)
        try:
            reply = operation(scene, failing)
        except Refused as refused:
            reply = refused
        sent, scene.now = scene.sent, saved[1]  # so that no timer runs in the calls that look
        assert (scene.problems(), scene.repairs().count) == ([], 0), failing
        return reply, scene.contents(), sent

    _, before, _ = outcome("TIME")
    expected, after, commands = outcome(False)
    assert before != after
    failures = 0
    for failing in [*range(1, len(commands) + 1), *set(commands)]:
        reply, stored, _ = outcome(failing)
        if isinstance(reply, Refused):
            failures += 1
            assert str(reply).startswith("ENGINE ") and "injected" in str(reply)
            assert stored in (before, after), failing
        else:
            assert (reply, stored) == (expected, after), failing
    assert failures >= 10


def test_an_error_that_leaves_the_namespace_whole_causes_no_rebuild(scene):
    for _ in range(20):
        with pytest.raises(Refused, match="there is no verdict"):
            scene.call("worker", report(scene, [b"unheard of"]))
    assert scene.repairs().count == 0
    assert scene.beat("holder").paused == 0
