"""The steps of jobs, and of those who run and manage them, in random histories."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from coord import Lock
from coord.protocol import ops, verdicts
from tests.model.machine import Base, choice, one, several, short
from tests.model.requests import Tree
from tests.model.rig import SECOND
from tests.model.world import KEEP

QUEUES, TENANTS = (b"p", b"q"), (b"acme", b"bolt")

wants = st.just([]) | st.just([Lock("a")]) | one.map(lambda resource: [resource]) | several
routes = {"queue": st.sampled_from([*QUEUES, b"p"]), "task": st.sampled_from([b"x", b"x", b"y", b"x", b"y", b"z"])}
options = st.fixed_dictionaries(routes | {"priority": st.sampled_from([0, 0, 0, 1, -1]), "delay": short})
calls = st.tuples(wants, st.fixed_dictionaries(routes))
groups = st.tuples(st.lists(calls, max_size=3), st.none() | calls, st.none() | calls, st.sampled_from([0, 0, 1]))


class Jobs(Base):
    servers = (b"A", b"A", b"B")

    specialist = None  # the only worker that knows the task z

    def running(self):
        return [job for job in self.model.running if job.client.connected]

    def known(self):
        """After a failover the engine takes a dead worker's jobs back later than the reference does."""
        return [job for job in self.model.jobs.values() if job.status != "gone" and not self.model.excused]

    @rule(wanted=wants, jobs=st.lists(options, min_size=1, max_size=4))
    def enqueue(self, wanted, jobs):
        self.step()
        for fields in jobs:
            self.world.enqueue(self.operator, *wanted, **fields)

    @rule(which=choice, fields=options)
    def enqueue_a_known_id(self, which, fields):
        for job in self.step([job for job in self.known() if not job.parent], which):
            self.world.enqueue(self.operator, id=job.id, **fields)

    @rule(which=choice, what=st.sampled_from(["done", "failed", "died", "returned"]))
    def finish(self, which, what):
        for job in self.step(self.running(), which):
            self.world.finish(job, what)

    @rule(which=choice, what=st.sampled_from(["retry", "postpone", "keep place"]), delay=short, ordered=st.booleans())
    def run_again(self, which, what, delay, ordered):
        for job in self.step(self.running(), which):
            self.world.finish(job, what, delay=delay, ordered=ordered)

    @rule(which=choice, wanted=wants)
    def reroute(self, which, wanted):
        for job in self.step([job for job in self.running() if not job.parent], which):
            self.world.reroute(job, *wanted)

    @rule(which=choice, times=st.sampled_from([3, 12]))
    def churn(self, which, times):
        """Jobs end and others like them come, which is when those that wait can starve."""
        for i in range(times):
            for job in self.step(self.running(), which * i):
                self.world.finish(job, "postpone")
                self.world.tick(SECOND // 10)

    @rule(which=choice)
    def report_a_stale_delivery(self, which):
        for job in self.step(self.running(), which):
            for worker in self.world.workers():
                self.world.claim(worker, (job.id, job.token - (worker is job.client), *verdicts.done(b"", KEEP)))
                assert self.world.call(self.operator, ops.status(job.id)) == b"running", "P6: a stale report counted"

    @rule(which=choice)
    def cancel(self, which):
        for job in self.step(self.known(), which):
            self.world.cancel(self.operator, job)

    @rule(which=choice)
    def retry(self, which):
        for job in self.step([job for job in self.known() if job.status in ("failed", "cancelled")], which):
            self.world.retry(self.operator, job)

    @rule(
        name=st.sampled_from(QUEUES),
        maximum=st.integers(0, 2),
        servers=st.sampled_from([[], [], [b"A"], [b"B"]]),
        paused=st.sampled_from([False, False, True]),
    )
    def set_queue(self, name, maximum, servers, paused):
        self.step()
        self.world.set_queue(self.operator, name, maximum=maximum, servers=servers, paused=paused)

    @rule(server=st.sampled_from([b"A", b"B", b"C"]), queues=st.sampled_from([(), (), (b"q",)]))
    def hire_or_dismiss(self, server, queues):
        self.step()
        if self.specialist:
            self.specialist = self.world.leave(self.specialist)
        else:
            name = b"specialist%d" % next(self.model.order)
            self.specialist = self.world.join(name, server, (b"z", b"x"), 2, queues)

    @rule(name=st.sampled_from([b"A", b"B"]), limit=st.sampled_from([None, 0, 1, 3]))
    def set_server(self, name, limit):
        self.step()
        self.world.set_server(self.operator, name, limit)


class Tenants(Jobs):
    """Jobs of tenants, and control over what waits."""

    @rule(wanted=wants, jobs=st.lists(st.tuples(st.sampled_from(TENANTS), options), min_size=1, max_size=4))
    def enqueue_for_tenants(self, wanted, jobs):
        self.step()
        for tenant, fields in jobs:
            self.world.enqueue(self.operator, *wanted, tenant=tenant, **fields)

    @rule(name=st.sampled_from(TENANTS), weight=st.integers(1, 3), maximum=st.integers(0, 2), paused=st.booleans())
    def set_tenant(self, name, weight, maximum, paused):
        self.step()
        self.world.set_tenant(self.operator, name, weight=weight, maximum=maximum, paused=paused)

    @rule(wanted=wants, fields=options, expires=st.sampled_from([SECOND // 4, SECOND, 5 * SECOND]))
    def enqueue_to_expire(self, wanted, fields, expires):
        self.step()
        self.world.enqueue(self.operator, *wanted, expires=expires, **fields)

    @rule(wanted=wants, job_id=st.sampled_from([b"jone", b"jtwo"]), bounded=st.booleans(), then=short)
    def debounce(self, wanted, job_id, bounded, then):
        bound = {"max_delay": 2 * SECOND} if bounded else {}
        for _ in self.step([] if self.model.excused else [None]):
            self.world.enqueue(self.operator, *wanted, id=job_id, debounce=SECOND, **bound)
            self.world.tick(then)


class Trees(Jobs):
    """Jobs that return calls and groups."""

    def tree(self, children=(), then=None, otherwise=None, release=False):
        def job(call):
            return call and self.world.job(*call[0], **call[1])

        return Tree([*map(job, children)], job(then), job(otherwise), bool(release))

    @rule(which=choice, steps=st.lists(calls, min_size=1, max_size=4))
    def return_calls(self, which, steps):
        for job in self.step(self.running(), which):
            for call in steps:
                if job in self.running():
                    self.world.finish(job, self.tree(then=call))
                    self.world.tick()
                    job = job.tree and job.tree.step

    @rule(which=choice, group=groups)
    def return_a_group(self, which, group):
        for job in self.step(self.running(), which):
            self.world.finish(job, self.tree(*group))

    @rule(group=groups, tenant=st.sampled_from([b"", b"", b"acme"]))
    def enqueue_a_group(self, group, tenant):
        self.step()
        self.world.enqueue_group(self.operator, self.tree(*group), tenant=tenant)
