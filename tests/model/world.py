"""Clients that follow the protocol with raw operations, and tell the reference all that they see.

They call only when they have been told to, so a lost wake-up shows as a stranded waiter.
"""

from itertools import count
from math import inf

from coord import resources
from coord.checks import MAX_PRIORITY
from coord.flows.settings import name_set
from tests.model.reference import SLACK, Job, Reference, Request, names
from tests.model.rig import SECOND, Refused

TERM = 9 * SECOND
BEAT = TERM // 3
QUEUES = (b"p", b"q")
KEEP = 600 * SECOND


class Client:
    def __init__(self, name, server=None, tasks=(b"x", b"y"), maximum=2):
        self.name, self.server, self.tasks, self.maximum = name, server, tasks, maximum
        self.generation = self.sequence = self.ends = self.beat_due = 0
        self.alive = self.connected = True
        self.woken = self.resume = False
        self.alarms, self.sent, self.rows, self.spent = set(), [], {}, []

    @property
    def lease(self):
        return b"%b.0/%06x" % (self.name, self.generation)


class World:
    def __init__(self, rig):
        self.rig, self.model = rig, Reference(lambda: rig.now, QUEUES)
        self.clients, self.requests, self.order = [], {}, count(1)
        self.replica = None  # the state before the calls that no replica has confirmed
        self.deadlocked = []

    # Calls and messages

    def call(self, client, *ops, sequence=None, confirmed=True):
        self.replica = None if confirmed else self.replica or self.rig.save()
        if sequence is None:
            sequence = client.sequence = client.sequence + 1
        reply, published = self.rig.send(client.lease, sequence, *ops)
        self.reap()
        heard = []
        if not isinstance(reply, Refused):
            if sequence > 0:
                client.sent.append((client.lease, sequence, ops, reply))
            heard = [(client, *event) for event in reply[0] or ()]
            for op, result in zip(ops, reply[2:], strict=False):
                if op[1] == b"acquire" and op[2] in self.requests and type(result) is int and result > 0:
                    heard.append((client, b"granted", op[2], result))
                elif op[1] == b"exchange":
                    heard += [(client, b"started", row, row[1]) for row in result[1]]
        self.hear(heard + list(self.deliver(published)))
        if isinstance(reply, Refused):
            raise reply
        if client.server or any(request.client is client for request in self.model.waiting):
            client.alarms.add(reply[1])
        return reply[2]

    def deliver(self, published):
        keys = self.rig.keys
        for channel, events in published:
            for client in self.clients:
                to_inbox = channel == keys.inbox(client.lease)
                assert client.connected or not to_inbox or all(event[0] != b"granted" for event in events), (
                    "P5: a waiter whose connection has closed was granted"
                )
                if (to_inbox and client.connected) or channel in (keys.bell(client.lease), keys.everyone):
                    yield from ((client, *event) for event in events)

    def hear(self, events):
        for client, kind, _, value in events:
            if kind == b"alarm":
                client.alarms.add(value)
            elif kind == b"work":
                client.woken = True
        refused = [self.requests[subject] for _, kind, subject, _ in events if kind == b"deadlock"]
        for request in refused:
            request.present = False
        grants = {event[3]: event for event in events if event[1] in (b"granted", b"started")}
        for token, (client, kind, subject, _) in sorted(grants.items()):
            if kind == b"started":
                request = self.model.jobs[subject[0]]
                self.model.start(client, request, token)
                client.rows[token] = subject
            else:
                request = self.requests[subject]
                self.model.grant(request, token)
                if request.term:
                    self.set_end(request, token + request.term)
            if request.needs and request.needs[-1].period:
                client.spent.append((resources.pack(request.needs), token))
        for request in refused:
            assert self.model.in_deadlock(request, surely=False), "a deadlock was reported where there is none"
            self.model.end(request)
            self.deadlocked.append(request)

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
                for job in self.running(client):
                    self.model.stop(job, "waiting")
                client.rows.clear()

    def run_until(self, end):
        """Lets time pass. Clients beat when they are due or rung, and workers claim when they are woken."""
        for _ in range(500):
            live = [client for client in self.clients if client.alive]
            if woken := next((c for c in live if c.server and (c.woken or c.resume is not False)), None):
                self.exchange(woken)
                continue
            due, index = min(((min(c.beat_due, *c.alarms, inf), i) for i, c in enumerate(live)), default=(inf, 0))
            if due > max(end, self.rig.now):
                self.rig.now = max(end, self.rig.now)
                return
            self.rig.now = max(due, self.rig.now)
            self.beat(live[index])
        raise AssertionError("P4: clients are kept calling")

    def tick(self, duration=0):
        self.run_until(self.rig.now + duration)
        self.model.check_progress([client for client in self.clients if client.server and client.connected])

    # Leases

    def join(self, name, *arguments):
        self.clients.append(client := Client(name, *arguments))
        self.check_in(client)
        return client

    def owned(self, client, group):
        return [request for request in group if request.client is client]

    def running(self, client):
        return self.owned(client, self.model.running_jobs())

    def beat(self, client):
        client.alarms = {at for at in client.alarms if at > self.rig.next_call}
        try:
            now, _, paused, job_timer, revoked = self.call(client, (b"lease", b"beat", 0), sequence=0)
        except Refused:
            return self.check_in(client)
        client.alarms |= {job_timer, paused if paused > now else inf}
        client.ends = now + TERM
        if now >= client.beat_due:
            client.beat_due = now + BEAT
        for ticket in revoked:
            self.release(self.requests[ticket], client)

    def check_in(self, client):
        self.rig.subscribed.discard(self.rig.keys.inbox(client.lease))
        client.generation, client.sequence, client.connected = client.generation + 1, 0, True
        self.rig.subscribed.add(self.rig.keys.inbox(client.lease))
        waiting = self.owned(client, self.model.waiting)
        for request in waiting:
            request.present = False
        opening = (b"lease", b"open", TERM, b"host", 1, TERM, False, False)
        heir, horizon = self.call(client, opening, sequence=-1)
        holds = self.owned(client, self.model.holds)
        assert heir or not (holds or client.rows), "P6: a client that was in time lost what it held"
        ops = [
            (b"lease", b"restore", hold.id, resources.pack(hold.needs), hold.token, hold.ends if hold.ends < inf else 0)
            for hold in holds
        ]
        ops += [(b"lease", b"respend", spec, token) for spec, token in client.spent if heir and token > horizon]
        ops += [self.asking(request) for request in waiting]
        if client.server:
            ops.append((b"work", b"hire", client.server, client.maximum, 1, b"", name_set(client.tasks)))
            ops += [(b"work", b"adopt", row, client.server) for row in client.rows.values()]
        if ops:
            self.call(client, *ops, sequence=0)
        assert any(self.call(client, (b"lease", b"ready"), sequence=0) for _ in range(100))
        client.beat_due = 0
        self.beat(client)
        self.returned(client)

    def returned(self, client):
        client.woken = True
        for request in self.owned(client, self.model.waiting):
            request.present, request.since = True, next(self.order)
        for request in self.owned(client, self.model.waiting):
            self.declare(request)

    def disconnect(self, client, *, dies=False):
        client.connected, client.alive = False, client.alive and not dies
        self.rig.subscribed.discard(self.rig.keys.inbox(client.lease))
        for request in self.owned(client, self.model.waiting):
            request.present = False
            self.model.unnoticed |= names(request)
        if sum(not other.connected for other in self.clients if other.server) > 1:
            self.excuse(BEAT + SLACK)  # two workers keep the time for jobs, and a third learns it when it renews

    def excuse(self, duration):
        self.model.excused_until = max(self.model.excused_until, self.rig.now + duration)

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

    def fail_over(self, lagging, first):
        """The new primary has all that a replica confirmed, and perhaps no more."""
        if lagging and self.replica:
            self.rig.load(self.replica)
        self.rig.change_history(uptime=3600)
        if dead := [client for client in self.clients if not client.alive]:
            self.excuse(TERM + BEAT)
            for use in self.model.uses:
                if use.need.period and use.by.client in (*dead, None):
                    use.until = 0  # nobody is there to tell the new primary of it
        *others, last = sorted((client for client in self.clients if client.alive), key=lambda c: c is not first)
        for client in others:
            self.beat(client)
        for client in others[:1]:
            spec = resources.pack([resources.lock_need("unused", shared=False)])
            ops = (b"hold", b"acquire", b"tprobe", spec, 0, 0, True), (b"hold", b"release", b"tprobe")
            assert self.call(client, *ops) < 0, "P1: grants went on before every client had checked in"
        self.beat(last)

    # Holds

    def asking(self, request, last=False):
        return b"hold", b"acquire", request.id, resources.pack(request.needs), request.term, request.asked, last

    def ask(self, client, *wanted, term=0, keeps=None, wait=True):
        order, needs = next(self.order), resources.ordered(resources.needs_of(wanted))
        request = Request(b"t%b.0:%010x" % (client.name, order), client, needs, order, term, keeps, since=order)
        self.requests[request.id] = request
        self.model.waiting.append(request)
        self.model.changed = self.rig.now
        self.model.unnoticed -= names(request)
        could = self.model.fits(request, surely=True) and self.rig.now >= self.model.excused_until
        rivals = [*self.model.waiting[:-1], *self.model.due_jobs()]
        request.present = wait
        reply = self.call(client, self.asking(request, not wait), confirmed=False)
        if could and not any(names(request) & names(rival) for rival in rivals):
            assert request.token, "a request that nothing stood in the way of was not granted"
        if type(reply) is not int:
            self.model.end(request)
        elif not request.token:
            request.asked = -reply
            self.declare(request) if wait else self.release(request)
        return request

    def declare(self, request):
        if request in self.model.waiting and request.keeps:
            keeping = (b"wait", b"keeping", request.id, [request.keeps.id])
            if not self.call(request.client, keeping, confirmed=False):
                request.keeps = None  # grants are paused

    def release(self, request, client=None):
        self.model.end(request)
        client = client or request.client
        return self.call(client, (b"hold", b"release", request.id), confirmed=request.client is None)

    def extend(self, client, hold, term, *, detach=False):
        if ends := self.call(client, (b"term", b"detach" if detach else b"extend", hold.id, term)):
            assert hold in self.model.holds, "P6: a hold that had ended was extended"
            self.set_end(hold, ends)
            hold.client = None if detach else hold.client
        return ends

    def revoke(self, client, hold):
        if hold.client is None:
            self.model.end(hold)
        self.call(client, (b"term", b"revoke", hold.id))

    def set_limit(self, client, name, limit):
        model, heavy = self.model, [request for request in self.model.waiting if self.model.too_heavy(request)]
        heavy = [request for request in heavy if request.present]
        model.limits.pop(name, None) if limit is None else model.limits.update({name: limit})
        model.changed = self.rig.now
        for request in heavy:
            request.present = False
        self.call(client, (b"set", b"limit", name, -1 if limit is None else limit))
        for where in (b"clients", b"jobs", b"turns"):
            after = b""
            while after := self.call(client, (b"set", b"review", name, where, after)):
                pass
        for request in heavy:
            request.present, request.since = True, next(self.order)

    # Jobs

    def enqueue(self, client, job_id, *wanted, queue=b"p", task=b"x", priority=0, delay=0):
        needs, old = wanted and resources.ordered(resources.needs_of(wanted)), self.model.jobs.get(job_id)
        row = (job_id, queue, task, resources.pack(needs), b"body", MAX_PRIORITY - priority, 0, delay, next(self.order))
        [created] = self.call(client, (b"job", b"enqueue", row))
        assert created == (not old or old.status not in ("waiting", "running")), "an id had two live jobs, or none"
        if created:
            job = Job(job_id, None, needs, next(self.order), queue=queue, task=task, priority=priority)
            job.due = job.first_due = self.rig.now + delay
            self.model.jobs[job_id] = job
        return self.model.jobs[job_id]

    def exchange(self, worker, *reports):
        worker.woken = worker.woken and bool(worker.resume)
        worker.resume = self.call(worker, (b"work", b"exchange", len(worker.rows), worker.resume or b"", reports))[2]

    def finish(self, job, what="done", *, delay=0, ordered=False):
        worker, token = job.client, job.token
        del worker.rows[token]
        self.model.stop(job, what if what in ("done", "failed") else "waiting")
        if what == "retry":
            job.due = self.rig.next_call + delay
            job.first_due = job.first_due if ordered else job.due
        self.exchange(worker, (job.id, token, what, b"outcome", delay if what == "retry" else KEEP, ordered))

    def cancel(self, client, job):
        live = job.status in ("waiting", "running")
        job.cancelled |= live
        if job.status == "waiting":
            self.model.stop(job, "cancelled")
        assert self.call(client, (b"job", b"cancel", job.id)) == live

    def set_queue(self, client, name, maximum, servers, paused):
        queue = self.model.queues[name]
        queue.maximum, queue.servers, queue.paused = maximum, servers, paused
        self.call(client, (b"set", b"queue", name, maximum, name_set(servers), int(paused)))

    def set_server(self, client, name, limit):
        limits = self.model.server_limits
        limits.pop(name, None) if limit is None else limits.update({name: limit})
        self.call(client, (b"set", b"server", name, -1 if limit is None else limit))


def running(world):
    return world.model.running_jobs()


def run(world, duration=0):
    world.run_until(world.rig.now + duration)
