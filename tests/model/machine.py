"""Random histories of clients and workers, judged by the reference after every step."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from coord import Lock, Rate, Semaphore
from coord.flows.jobinfo import STATUSES
from tests.model.reference import names
from tests.model.rig import SECOND, Refused, Rig
from tests.model.world import KEEP, QUEUES, TERM, World

LOCKS = [Lock("a"), Lock("b"), Lock("a", shared=True), Lock("b", shared=True)]
SEMAPHORES = [Semaphore("s", 2), Semaphore("s", 2, 2), Semaphore("s", 4), Semaphore("t", 3), Semaphore("t", 3, 2)]
RATES = [Rate("r", 2, 2), Rate("r", 2, 2, 2), Rate("u", 1, 1)]
RESOURCES = LOCKS + SEMAPHORES + RATES

choice = st.integers(0, 11)
one = st.sampled_from(RESOURCES)
several = st.lists(one, min_size=1, max_size=3, unique_by=lambda resource: resource.name)
short = st.sampled_from([0, 0, 0, SECOND // 2, 2 * SECOND])


def pick(items, index):
    """A list of one of the items, or of none, so that a rule with nothing to act on does nothing."""
    items = list(items)
    return items and [items[index % len(items)]]


class Base(RuleBasedStateMachine):
    servers = (None, None, None)

    def __init__(self, redis, source):
        super().__init__()
        self.world = World(Rig(redis, source))
        self.model, self.rig, self.sound = self.world.model, self.world.rig, True
        self.operator = self.world.join(b"operator")
        tasks = [(b"x", b"y"), (b"x", b"y"), (b"x",)]
        self.clients = [self.world.join(b"c%d" % i, server, tasks[i]) for i, server in enumerate(self.servers)]
        self.world.tick()

    @invariant()
    def nobody_is_stranded(self):
        self.world.tick()
        self.sound = True

    def step(self, items, index):
        self.sound = False
        return pick(items, index)

    def connected(self, index):
        return self.step([client for client in self.clients if client.connected], index)

    @rule(duration=st.sampled_from([1_200_000, SECOND // 3, 2_500_000, 4 * SECOND, TERM + SECOND]))
    def wait(self, duration):
        self.sound = False
        for _ in range(8):
            self.world.tick(duration // 8)

    @rule(who=choice, dies=st.booleans())
    def leave_or_return(self, who, dies):
        for client in self.step(self.clients, who):
            self.world.disconnect(client, dies=dies) if client.connected else self.world.reconnect(client)

    @rule(lagging=st.booleans(), first=choice)
    def fail_over(self, lagging, first):
        self.world.fail_over(lagging, *self.step(self.clients, first))

    @rule(who=choice, back=st.integers(1, 3))
    def send_again(self, who, back):
        """P8: the last call gets the same reply, an older one is refused, and neither changes anything."""
        for client in self.connected(who):
            for lease, sequence, ops, reply in client.sent[-back:][:1]:
                before = self.rig.contents()
                again, published = self.rig.send(lease, sequence, *ops)
                is_last = (lease, sequence) == (client.lease, client.sequence)
                assert again == reply if is_last else isinstance(again, Refused), "P8: a call ran twice"
                assert (self.rig.contents(), published) == (before, []), "P8: a call ran twice"

    @rule(name=st.sampled_from([b"ss", b"st"]), limit=st.sampled_from([None, None, 0, 1, 5]))
    def set_limit(self, name, limit):
        self.sound = False
        self.world.set_limit(self.operator, name, limit)

    @rule()
    def audit(self):
        """The counts agree with the indexes, and with the reference."""
        self.sound = False
        for name in sorted({resource.need().name for resource in LOCKS + SEMAPHORES}):
            _, used, _, _, waiting, _, holders, line, *_ = self.inspect(b"resource", name, 500)
            assert (used, waiting) == (sum(holder[8] for holder in holders), len(line))
            if self.rig.now >= self.model.excused_until:
                running = self.model.running_jobs()
                expected = {hold.id for hold in [*self.model.holds, *running] if name in names(hold)}
                assert {holder[0] for holder in holders if holder[3]} == expected
        counts = {row[0]: (row[4], row[5] + row[6], row[7]) for row in self.inspect(b"queues", b"")[0]}
        for queue in QUEUES if self.rig.now >= self.model.excused_until else ():
            statuses = [job.status for job in self.model.jobs.values() if job.queue == queue]
            assert counts.get(queue, (0, 0, 0)) == tuple(map(statuses.count, ("running", "waiting", "failed")))

    def inspect(self, *op):
        return self.world.call(self.operator, (b"inspect", *op))

    def teardown(self):
        try:
            if self.sound:
                self.drain()
        finally:
            self.rig.close()

    def drain(self):
        """P3, P12 and P13: once nothing is in the way, all are served, and nothing is left."""
        world, model = self.world, self.model
        for client in self.clients:
            if not client.connected:
                world.reconnect(client)
        for name in list(model.limits):
            world.set_limit(self.operator, name, None)
        for name in list(model.server_limits):
            world.set_server(self.operator, name, None)
        for name in QUEUES:
            world.set_queue(self.operator, name, 0, [], False)
        idle = 0
        while model.holds or model.waiting or any(job.status in ("waiting", "running") for job in model.jobs.values()):
            running = model.running_jobs()
            idle = 0 if model.holds or running else idle + 1
            assert idle < 20, "P3, P12: some are never served"
            if model.holds:
                world.release(model.holds[0], model.holds[0].client or self.operator)
            elif running:
                world.finish(running[0])
            world.tick(SECOND if idle else 0)
        for job in model.jobs.values():
            assert STATUSES[world.call(self.operator, (b"job", b"status", job.id))] == job.status
        for client in world.clients:
            assert self.rig.send(client.lease, -1, (b"lease", b"close"))[0][2]
        self.rig.now += 2 * KEEP
        last = World(self.rig).join(b"last")
        self.rig.send(last.lease, -1, (b"lease", b"close"))
        assert not self.rig.contents(), "P13: something is left"


class Holds(Base):
    """Requests for one resource each, where the promises leave no choice."""

    @rule(who=choice, wanted=st.lists(one, min_size=1, max_size=3), term=short, wait=st.sampled_from([1, 1, 1, 0]))
    def ask(self, who, wanted, term, wait):
        for i, resource in enumerate(wanted):
            for client in self.connected(who + i):
                self.world.ask(client, resource, term=0 if isinstance(resource, Rate) else term, wait=bool(wait))

    @rule(who=choice, resource=one, others=st.integers(2, 4))
    def crowd(self, who, resource, others):
        alike = [other for other in RESOURCES if other.name == resource.name]
        for i in range(others):
            for client in self.connected(who + i):
                self.world.ask(client, alike[(who + i) % len(alike)])

    def reachable(self, requests):
        return [request for request in requests if request.client is None or request.client.connected]

    @rule(which=choice)
    def release(self, which):
        for hold in self.step(self.reachable(self.model.holds), which):
            self.model.unnoticed -= {need.name for need in hold.needs if not need.period}
            self.world.release(hold, hold.client or self.operator)

    @rule(which=choice)
    def stop_waiting(self, which):
        for request in self.step(self.reachable(self.model.waiting), which):
            self.world.release(request)

    @rule(which=choice)
    def release_what_is_anothers(self, which):
        for hold in self.step([hold for hold in self.model.holds if hold.client], which):
            assert not self.world.call(self.operator, (b"hold", b"release", hold.id)), "P6"

    @rule(which=choice, term=st.sampled_from([SECOND, 20 * SECOND]), detach=st.booleans())
    def extend(self, which, term, detach):
        for hold in self.step([hold for hold in self.reachable(self.model.holds) if not hold.needs[0].period], which):
            self.world.extend(hold.client or self.operator, hold, term, detach=detach)

    @rule(which=choice)
    def revoke(self, which):
        for hold in self.step(self.reachable(self.model.holds), which):
            self.world.revoke(self.operator, hold)


class Nested(Holds):
    """Requests for several resources, and owners that wait while they hold."""

    @rule(who=choice, requests=st.lists(several, min_size=1, max_size=3), wait=st.sampled_from([1, 1, 1, 0]))
    def ask_for_several(self, who, requests, wait):
        for i, wanted in enumerate(requests):
            for client in self.connected(who + i):
                self.world.ask(client, *wanted, wait=bool(wait))

    @rule(which=choice, requests=st.lists(several | st.sampled_from(LOCKS).map(lambda r: [r]), min_size=1, max_size=3))
    def ask_while_holding(self, which, requests):
        for i, wanted in enumerate(requests):
            kept = [request.keeps for request in self.model.waiting]
            for hold in self.step(
                [h for h in self.reachable(self.model.holds) if h.client and h not in kept], which + i
            ):
                if others := [resource for resource in wanted if resource.need().name not in names(hold)]:
                    self.world.ask(hold.client, *others, keeps=hold)

    @rule(who=choice, shared=st.lists(st.sampled_from([False, False, True]), min_size=4, max_size=4))
    def cross(self, who, shared):
        """Two owners take a lock each, and then ask for each other's."""
        a, b, then_b, then_a = (Lock(name, shared=mode) for name, mode in zip("abba", shared, strict=True))
        holds = [self.world.ask(client, lock) for i, lock in enumerate((a, b)) for client in self.connected(who + i)]
        for hold, wanted in zip(holds, (then_b, then_a), strict=False):
            if hold in self.model.holds:
                self.world.ask(hold.client, wanted, keeps=hold)


class Jobs(Base):
    servers = (b"A", b"A", b"B")
    options = st.fixed_dictionaries(
        {
            "queue": st.sampled_from([*QUEUES, b"p"]),
            "task": st.sampled_from([b"x", b"x", b"y"]),
            "priority": st.sampled_from([0, 0, 0, 1, -1]),
            "delay": short,
        }
    )

    @rule(wanted=st.just([]) | st.just([Lock("a")]) | several, jobs=st.lists(options, min_size=1, max_size=4))
    def enqueue(self, wanted, jobs):
        self.sound = False
        for options in jobs:
            self.world.enqueue(self.operator, b"j%d" % len(self.model.jobs), *wanted, **options)

    @rule(which=choice, options=options)
    def enqueue_a_known_id(self, which, options):
        for job_id in self.step(self.model.jobs, which):
            if self.rig.now >= self.model.excused_until:
                self.world.enqueue(self.operator, job_id, **options)

    def running(self):
        return [job for job in self.model.running_jobs() if job.client.connected]

    @rule(which=choice, what=st.sampled_from(["done", "failed", "died", "returned"]))
    def finish(self, which, what):
        for job in self.step(self.running(), which):
            self.world.finish(job, what)

    @rule(which=choice, delay=short, ordered=st.booleans())
    def retry(self, which, delay, ordered):
        for job in self.step(self.running(), which):
            self.world.finish(job, "retry", delay=delay, ordered=ordered)

    @rule(which=choice)
    def report_a_stale_delivery(self, which):
        for job in self.step(self.running(), which):
            for worker in (client for client in self.clients if client.connected):
                self.world.exchange(worker, (job.id, job.token - (worker is job.client), b"done", b"", KEEP, False))
            status = self.world.call(self.operator, (b"job", b"status", job.id))
            assert STATUSES[status] == "running", "P6: a stale report ended a job"

    @rule(which=choice)
    def cancel(self, which):
        for job in self.step(self.model.jobs.values(), which):
            self.world.cancel(self.operator, job)

    @rule(
        name=st.sampled_from(QUEUES),
        maximum=st.integers(0, 2),
        servers=st.sampled_from([[], [], [b"A"], [b"B"]]),
        paused=st.booleans(),
    )
    def set_queue(self, name, maximum, servers, paused):
        self.sound = False
        self.model.changed = self.rig.now
        self.world.set_queue(self.operator, name, maximum, servers, paused)

    @rule(name=st.sampled_from([b"A", b"B"]), limit=st.sampled_from([None, 0, 1, 3]))
    def set_server(self, name, limit):
        self.sound = False
        self.model.changed = self.rig.now
        self.world.set_server(self.operator, name, limit)


class Everything(Nested, Jobs):
    """Clients and jobs on the same resources."""


def explore(machine, redis, examples, *, source=None, shrink=False):
    run_state_machine_as_test(
        lambda: machine(redis, source),
        settings=settings(
            max_examples=examples,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate, *[Phase.shrink] * shrink],
        ),
    )
