"""Clients that follow the protocol with raw operations, and tell the reference all that they see.

They call only when they have been told to, so a lost wake-up shows as a stranded waiter.
"""

from collections import Counter
from math import inf

from coord import resources
from coord.flows.settings import name_set
from coord.protocol import ops, queries
from coord.protocol.replies import Delivery
from tests.model.reference import Reference
from tests.model.requests import SLACK
from tests.model.rig import CALL, SECOND, Refused

TERM = 9 * SECOND
BEAT = TERM // 3
OPEN = ops.open_lease(TERM, "host", 1, TERM, False, False, False)
WAITING = ("scheduled", "behind", "ready", "standing", "aside")


class Client:
    def __init__(self, name, server=None, tasks=(b"x", b"y"), maximum=2, queues=()):
        self.name, self.server, self.tasks, self.maximum, self.queues = name, server, tasks, maximum, queues
        self.generation = self.sequence = self.ends = self.beat_due = 0
        self.alive = self.connected = True
        self.woken = self.cursor = False
        self.alarms, self.sent, self.rows, self.spent = set(), [], {}, []

    @property
    def lease(self):
        return b"%b.0/%06x" % (self.name, self.generation)


class Network:
    def __init__(self, rig):
        self.rig, self.model = rig, Reference(lambda: rig.now, self.workers)
        self.clients, self.requests = [], {}
        self.stored = {}  # the engine's status of each job, by id
        self.replica = None  # the state before the calls that no replica has confirmed
        self.lagging_claims = False  # whether claims are among those
        self.deadlocked = []

    def workers(self):
        return [client for client in self.clients if client.server and client.connected]

    def owned(self, client, group):
        return [request for request in group if request.client is client]

    # Calls and messages

    def call(self, client, *batch, sequence=None, confirmed=True):
        """Returns the last operation's result."""
        self.reap()
        self.replica = None if confirmed else self.replica or (self.rig.save(), dict(self.stored))
        if sequence is None:
            sequence = client.sequence = client.sequence + 1
        reply, published, changed = self.rig.send(client.lease, sequence, *batch)
        heard = list(self.deliver(published))
        if not isinstance(reply, Refused):
            messages, expiry, *results = reply
            if sequence > 0:
                client.sent = [*client.sent[-2:], (client.lease, sequence, batch, reply)]
            heard += [(client, *message) for message in messages or ()]
            for (_, name, *arguments), result in zip(batch, results, strict=True):
                if name == b"acquire" and arguments[0] in self.requests and type(result) is int and result > 0:
                    heard.append((client, b"granted", arguments[0], result))
                elif name == b"claim":
                    heard += [(client, b"started", Delivery(*row), Delivery(*row).token) for row in result[1]]
        self.hear(heard, changed, client)
        self.rig.now += CALL
        self.reap()
        if isinstance(reply, Refused):
            raise reply
        if client.server or self.owned(client, self.model.waiting):
            client.alarms.add(expiry)
        return results[-1]

    def deliver(self, published):
        keys = self.rig.keys
        for channel, messages in published:
            for client in self.clients:
                to_inbox = channel == keys.inbox(client.lease)
                assert client.connected or not to_inbox or all(kind != b"granted" for kind, _, _ in messages), (
                    "P5: a waiter whose connection has closed was granted"
                )
                if (to_inbox and client.connected) or channel in (keys.alarms(client.lease), keys.everyone):
                    yield from ((client, *message) for message in messages)

    def hear(self, events, changed, caller):
        for client, kind, _, value in events:
            if kind == b"alarm":
                client.alarms.add(value)
            elif kind == b"work":
                client.woken = True
        refused = [self.requests[subject] for _, kind, subject, _ in events if kind == b"deadlock"]
        for request in refused:
            request.present = False
        grants = {token: rest for *rest, token in events if rest[1] in (b"granted", b"started")}
        for _, body, _, started in changed:
            job = self.model.jobs.get(body)
            if job and job.tree and job.needs and job.status != "parent" and started > job.started:
                grants[started] = caller, b"resumed", job
        for token, (client, kind, subject) in sorted(grants.items()):
            self.follow(changed, token)
            self.granted(client, kind, subject, token)
        self.follow(changed, inf)
        for request in refused:
            assert request in self.model.deadlocked(surely=False), "a deadlock was reported where there is none"
            self.model.end(request)
            self.deadlocked.append(request)

    def granted(self, client, kind, subject, token):
        model = self.model
        if kind == b"started":
            assert subject.body in model.jobs, "a job started that should not have been made"
            request, client.rows[token] = model.jobs[subject.body], subject
            assert (subject.tenant, subject.queue) == (request.tenant, request.queue)
            model.start(client, request, token)
        elif kind == b"resumed":
            model.admit(client, request := subject, token)
            model.resume(request)
            model.claiming(client)
        else:
            model.grant(request := self.requests[subject], token)
            if request.term:
                self.set_end(request, token + request.term)
        if rates := [need for need in request.needs if need.period]:
            client.spent += [(resources.pack(rates), token)] * (kind != b"resumed")

    def follow(self, changed, before):
        """Learns the ids that the engine has chosen, and of the jobs that it has ended by itself."""
        model = self.model
        for job_id, body, status, started in changed:
            self.stored[job_id] = "waiting" if status.decode() in WAITING else status.decode()
            if not (job := model.jobs.get(body)):
                continue
            job.id = job_id
            if job.status != "waiting" or started > job.started:
                continue
            if status == b"cancelled" and job.expiry <= self.rig.now:
                model.finish(job, "cancelled")
            elif status == b"failed" and (before == inf or job in model.deadlocked(surely=False)):
                assert job in model.deadlocked(surely=False), "a job failed of a deadlock where there is none"
                self.deadlocked.append(job)
                self.replica, model.late_births = None, self.rig.now
                model.finish(job, "failed")
                return self.follow(changed, before)

    # Time

    def set_end(self, hold, ends):
        """Only the first few waiters are told of it at once. The others learn it with their next renewal."""
        hold.ends = ends
        self.model.end_at(hold, ends, ends + BEAT + SLACK)

    def reap(self):
        now = self.rig.now
        for hold in list(self.model.holds):
            if hold.ends <= now or (hold.client and not hold.client.alive and hold.client.ends <= now):
                self.model.holds.remove(hold)
                self.model.end_at(hold, 0, now + (BEAT if hold.ends <= now else 0) + SLACK)
        for client in self.clients:
            if not client.alive and client.ends <= now:
                for job in self.owned(client, self.model.running):
                    self.model.again(job)
                client.rows.clear()

    def run_until(self, end):
        """Lets time pass. Clients beat when they are due or rung, and workers claim when they are woken."""
        calls = 0
        while True:
            assert (calls := calls + 1) < 500, "P4: clients are kept calling"
            live = [client for client in self.clients if client.alive]
            if woken := next((c for c in live if c.server and (c.woken or c.cursor)), None):
                self.claim(woken)
                continue
            due, index = min(((min(c.beat_due, *c.alarms, inf), i) for i, c in enumerate(live)), default=(inf, 0))
            if due > max(end, self.rig.now):
                self.rig.now = max(end, self.rig.now)
                return self.reap()
            if due > self.rig.now:
                self.rig.now, calls = due, 0
            self.beat(live[index])

    def run(self, duration=0):
        self.run_until(self.rig.now + duration)

    def tick(self, duration=0):
        self.run(duration)
        self.model.check_progress()
        for job in self.model.jobs.values() if not self.model.excused else ():
            stored = self.stored.get(job.id)
            expired = job.ended and stored in ("gone", "forgotten")
            assert job.status in (stored, "gone") or expired, f"P12: {job} is {stored}"
            assert self.rig.now < job.expiry + SLACK + BEAT * (len(self.workers()) < 3), "a job did not expire"

    def audit(self, client):
        """The engine's own check of what it has stored finds nothing, and its counts are the reference's."""
        cursor = b""
        while cursor is not False:
            report = self.call(client, queries.check(cursor, 10**6), sequence=-1, confirmed=False)
            assert not report.problems, report.problems
            cursor = report.cursor
        for name in list(self.model.queues) if not self.model.excused else ():
            found = self.call(client, queries.queue(name), sequence=-1, confirmed=False)
            statuses = Counter(job.status for job in self.model.jobs.values() if job.queue == name)
            expected = [statuses[status] for status in ("running", "waiting", "parent", "failed")]
            assert [found.running, found.waiting + found.scheduled, found.parents, found.failed] == expected

    def excuse(self, duration):
        self.model.excused_until = max(self.model.excused_until, self.rig.now + duration)

    def claim(self, worker, *reports):
        self.reap()
        worker.woken = worker.woken and bool(worker.cursor)
        self.model.claiming(worker)
        batch = [ops.report(reports)] * bool(reports) + [ops.claim(len(worker.rows), worker.cursor)]
        _, _, worker.cursor = self.call(worker, *batch, confirmed=bool(reports) or not self.lagging_claims)

    # Leases

    def join(self, name, *arguments):
        self.clients.append(client := Client(name, *arguments))
        self.check_in(client)
        return client

    def leave(self, client):
        """For a client that has no requests."""
        for job in self.owned(client, self.model.running):
            self.model.again(job)
        self.clients.remove(client)
        assert any(self.call(client, ops.close_lease(), sequence=-1) for _ in range(100))

    def beat(self, client):
        client.alarms = {at for at in client.alarms if at > self.rig.now}
        try:
            news = self.call(client, ops.beat(0), sequence=0)
        except Refused:
            return self.check_in(client)
        client.alarms |= {news.next_timer, news.paused if news.paused > news.now else inf}
        client.ends = news.now + TERM
        if news.now >= client.beat_due:
            client.beat_due = news.now + BEAT
        for ticket in news.revoked:
            self.release(self.requests[ticket], client)

    def asking(self, request, last=False, max_waiting=False):
        return ops.acquire(request.id, resources.pack(request.needs), request.term, request.asked, last, max_waiting)

    def release(self, request, client=None):
        self.model.end(request)
        return self.call(client or request.client, ops.release(request.id), confirmed=request.client is None)

    def declare(self, request):
        keeps = request in self.model.waiting and request.keeps
        if keeps and not self.call(request.client, ops.keeping(request.id, [keeps.id]), confirmed=False):
            request.keeps = None  # grants are paused

    def check_in(self, client):
        self.rig.subscribed.discard(self.rig.keys.inbox(client.lease))
        client.generation, client.sequence, client.connected = client.generation + 1, 0, True
        self.rig.subscribed.add(self.rig.keys.inbox(client.lease))
        for request in self.owned(client, self.model.waiting):
            request.present = False
        opened = self.call(client, OPEN, sequence=-1)
        holds = self.owned(client, self.model.holds)
        assert opened.heir or not (holds or client.rows), "P6: a client that was in time lost what it held"
        batch = [ops.restore(h.id, resources.pack(h.needs), h.token, h.ends if h.ends < inf else 0) for h in holds]
        batch += [ops.respend(spec, token) for spec, token in client.spent if opened.heir and token > opened.horizon]
        batch += map(self.asking, self.owned(client, self.model.waiting))
        if client.server:
            batch.append(
                ops.register(client.server, client.maximum, 1, name_set(client.queues), name_set(client.tasks))
            )
            batch += [ops.adopt(row, client.server, False) for row in client.rows.values()]
        if batch:
            self.call(client, *batch, sequence=0)
        assert any(self.call(client, ops.ready(), sequence=0) for _ in range(100))
        client.beat_due = 0
        self.beat(client)
        self.returned(client)

    def returned(self, client):
        client.woken = True
        for request in self.owned(client, self.model.waiting):
            request.present, request.since = True, next(self.model.order)
        for request in self.owned(client, self.model.waiting):
            self.declare(request)

    def disconnect(self, client, *, dies=False):
        client.connected, client.alive = False, client.alive and not dies
        self.rig.subscribed.discard(self.rig.keys.inbox(client.lease))
        for request in self.owned(client, self.model.waiting):
            request.present = False
            self.model.unnoticed |= request.keys
        if client.rows and dies:
            self.clients[0].alarms.add(client.ends)  # or it might get a reprieve, as if Redis had been away
        if sum(not other.connected for other in self.clients if other.server) > 1:
            self.excuse(BEAT + SLACK)  # two workers keep the time for jobs, and a third learns it when it renews

    def reconnect(self, client):
        """A process that was stopped for longer than its lease finds that it has lost all that it held."""
        self.rig.now += SLACK * (abs(client.ends - self.rig.now) < SLACK // 2)
        self.reap()
        was_alive, client.alive = client.alive, True
        if not was_alive and client.ends <= self.rig.now:
            return self.check_in(client)
        generation = client.generation
        self.beat(client)
        if generation == client.generation:
            client.connected = True
            self.rig.subscribed.add(self.rig.keys.inbox(client.lease))
            if waiting := self.owned(client, self.model.waiting):
                self.call(client, *map(self.asking, waiting))
            self.returned(client)

    def lose_unconfirmed_calls(self):
        if self.replica:
            (saved, self.stored), self.replica = self.replica, None
            self.rig.load(saved)

    def fail_over(self, lagging, first):
        """The new primary has all that a replica confirmed, and perhaps no more."""
        if lagging:
            self.lose_unconfirmed_calls()
        self.rig.change_history(uptime=3600)
        self.recover(first)

    def restart(self, first):
        """With all its data."""
        self.rig.change_history(uptime=0)
        self.excuse(TERM + SECOND + SLACK)
        self.recover(first)

    def rebuild(self, operator):
        """The engine derives all its lists again, as it would after damage."""
        assert not self.call(operator, ops.rebuild())
        self.replica = None
        deadline = self.rig.now + SECOND
        while isinstance(self.rig.send(operator.lease, -1, queries.summary()).reply, Refused):
            self.rig.now += SECOND // 50
            assert self.rig.now < deadline, "a rebuild does not end"
        self.recover(operator)

    def recover(self, first):
        if dead := [client for client in self.clients if not client.alive]:
            self.excuse(TERM + BEAT)
            for use in self.model.uses:
                if use.need.period and use.by.client in (*dead, None):
                    use.until = 0  # nobody is there to tell the new primary of it
        *others, last = sorted((client for client in self.clients if client.alive), key=lambda c: c is not first)
        for client in others:
            self.beat(client)
        for client in others[:1]:
            probe = ops.acquire(b"tprobe", resources.pack([resources.lock_need("unused", shared=False)]), last=True)
            assert self.call(client, probe) < 0, "P1: grants went on before every client had checked in"
            self.call(client, ops.release(b"tprobe"))
        self.beat(last)
