"""What clients, workers and operators can do. Each is done to the engine and to the reference."""

from itertools import batched
from math import inf

from coord import resources
from coord.checks import MAX_PRIORITY
from coord.flows.settings import name_set
from coord.protocol import ops, verdicts
from tests.model.forest import BAD
from tests.model.network import OPEN, Network
from tests.model.requests import Job, Request, Tree, key
from tests.model.rig import SECOND, pack

KEEP = 600 * SECOND
ERROR = pack(["ValueError", ""])


def needs_of(wanted):
    return list(resources.ordered(resources.needs_of(wanted))) if wanted else []


def order_of(job, inherits=False, **options):
    tenant, rank = (job.tenant or False, False) if inherits else (job.tenant, MAX_PRIORITY - job.priority)
    spec = resources.pack(job.needs)
    return ops.Order(job.id, job.queue, job.task, tenant, spec, job.body, rank, options or False)


class World(Network):
    # Holds

    def ask(self, client, *wanted, term=0, keeps=None, wait=True, max_waiting=False):
        model, order = self.model, next(self.model.order)
        request = Request(b"t%b.0:%010x" % (client.name, order), client, needs_of(wanted), order, term, keeps)
        self.requests[request.id], request.since, request.present = request, order, wait
        model.unnoticed.discard(key(request.needs[0]))
        rivals = [other for other in (*model.waiting, *model.contenders()) if other.keys & request.keys]
        could = model.fits(request, surely=True) and not model.excused and not rivals
        model.waiting.append(request)
        reply = self.call(client, self.asking(request, not wait, max_waiting), confirmed=False)
        assert request.token or not could, "starvation: a request that nothing stood in the way of was not granted"
        if type(reply) is not int:
            model.end(request)
            request.busy = reply
        elif not request.token:
            request.asked = -reply
            self.declare(request) if wait else self.release(request)
        return request

    def extend(self, client, hold, term, *, detach=False):
        held = hold in self.model.holds
        if ends := self.call(client, (ops.detach if detach else ops.extend)(hold.id, term)):
            assert held, "P6: a hold that had ended was extended"
            self.set_end(hold, ends)
            hold.client = None if detach else hold.client
        return ends

    def revoke(self, client, hold):
        if hold.client is None:
            self.model.end(hold)
        self.call(client, ops.revoke(hold.id))

    def settle(self, client, request, name, cost):
        self.model.settle(request, name, cost)
        rates = resources.pack(need for need in request.needs if need.name == name)
        self.call(client, ops.settle(rates, request.token, cost))

    # Settings

    def pause_rate(self, client, name, duration):
        now, pauses = self.rig.now, self.model.pauses
        pauses[name] = max(pauses.get(name, 0), now + duration)
        assert self.call(client, ops.pause_rate(name, duration)).left == pauses[name] - now

    def resume_rate(self, client, name):
        self.model.pauses.pop(name, None)
        self.call(client, ops.resume_rate(name))

    def set_limit(self, client, name, limit, per=0):
        model = self.model
        heavy = [request for request in model.waiting if model.too_heavy(request) and request.present]
        model.set_limit(name, per, limit)
        for request in heavy:
            request.present = False
        self.call(client, ops.set_limit(name, -1 if limit is None else limit, per or False))
        for request in heavy:
            request.present, request.since = True, next(model.order)

    def set_queue(self, client, name, **changes):
        vars(self.model.queues[name]).update(changes)
        for job in self.model.waiting_jobs():
            job.overtaken = 0
        if "servers" in changes:
            changes["servers"] = name_set(changes["servers"])
        self.call(client, ops.set_queue(name, changes))

    def set_tenant(self, client, name, **changes):
        vars(self.model.tenants[name]).update(changes)
        self.call(client, ops.set_tenant(name, changes))

    def set_server(self, client, name, limit):
        limits = self.model.server_limits
        limits.pop(name, None) if limit is None else limits.update({name: limit})
        self.call(client, ops.set_server(name, -1 if limit is None else limit))

    # Jobs

    def job(self, *wanted, **fields):
        """One that has yet to be enqueued, or returned by another."""
        return Job(b"", None, needs_of(wanted), body=b"%d" % next(self.model.order), **fields)

    def enqueue(self, client, *wanted, id=None, delay=0, expires=None, debounce=0, max_delay=inf, **fields):
        """Returns the job, whose status is still "new" if it was refused or follows one that runs."""
        job, now = self.job(*wanted, **fields), self.rig.now
        job.id, job.latest = id or b"j" + job.body, now + max_delay
        job.due = (debounce or delay) and now + (debounce or delay)
        job.deadline = now + (expires or inf)
        options = {"mark": id and job.body, "delay": delay, "expires": expires, "debounce": debounce}
        options["max_delay"] = max_delay < inf and max_delay
        expected = self.model.enqueue(job, bool(debounce))
        order = order_of(job, **{name: value for name, value in options.items() if value})
        [job.verdict] = self.call(client, ops.enqueue([order]))
        assert getattr(job.verdict, "task", job.verdict) == expected, "an id had two live jobs, or none"
        return job

    def enqueue_many(self, client, jobs):
        for first in range(0, len(jobs), 100):
            page = jobs[first : first + 100]
            for job in page:
                job.id = b"j" + job.body
                self.model.submit(job, self.rig.now)
            assert self.call(client, ops.enqueue([order_of(job) for job in page])) == [True] * len(page)
        return jobs

    def plan(self, client, tree):
        """A tree with only a `then` goes as a call. All but a group's last page are sent ahead."""
        plan = {"keep": KEEP, "keep_failed": KEEP}
        if tree.then and not (tree.children or tree.otherwise or tree.release):
            return plan | {"call": order_of(tree.then, inherits=True)}
        plan |= {"size": len(tree.children), "release": tree.release}
        rows = [order_of(child, inherits=True) for child in tree.children]
        pages = [pack(page) for page in batched(rows, max(2, len(rows) // 8), strict=False)]
        if pages:
            plan["last"] = pages.pop()
        if pages:
            plan["stage"], plan["pages"] = b"x%b%d" % (client.name, next(self.model.order)), len(pages)
            assert self.call(client, *(ops.add_page(plan["stage"], n, page) for n, page in enumerate(pages, 1)))
        steps = {"join": tree.then, "otherwise": tree.otherwise}
        return plan | {name: order_of(step, inherits=True) for name, step in steps.items() if step}

    def enqueue_group(self, client, tree, **fields):
        job = self.job(task=b"", **fields)
        job.id, plan = b"j" + job.body, self.plan(client, tree)
        self.model.submit(job, self.rig.now)
        self.model.open(job, tree)
        assert self.call(client, ops.enqueue_group(order_of(job), plan)) == [True]
        return job

    def finish(self, job, what="done", *, delay=0, ordered=False):
        """`what` is the name of a verdict, or the tree that the job returns."""
        model, worker, token = self.model, job.client, job.token
        del worker.rows[token]
        match what:
            case Tree():
                verdict = verdicts.continued(self.plan(worker, what))
                model.open(job, what)
            case "done" | "failed":
                verdict = getattr(verdicts, what)(ERROR, KEEP)
                model.finish(job, what)
            case "retry":
                verdict = verdicts.retry(ERROR, delay, ordered)
                model.again(job, delay, ordered=ordered)
            case "postpone" | "keep place":
                verdict = verdicts.postpone(delay, ordered, keep_place=what == "keep place")
                model.again(job, delay, back=what == "postpone", ordered=ordered)
            case _:
                verdict = {"died": verdicts.DIED, "returned": verdicts.RETURNED}[what]
                model.again(job)
        self.claim(worker, (job.id, token, *verdict))

    def reroute(self, job, *wanted):
        worker, token, needs = job.client, job.token, needs_of(wanted)
        del worker.rows[token]
        self.model.again(job, ordered=False)
        job.attempts -= 1
        job.needs = job.needs if job.ended else needs
        self.claim(worker, (job.id, token, *verdicts.reroute(job.queue, job.tenant, resources.pack(needs))))

    def cancel(self, client, job):
        if live := not job.ended:
            self.model.cancel(job)
        assert self.call(client, ops.change_job(b"cancel", job.id)) == live

    def retry(self, client, job):
        """For a job that has ended."""
        if top := job.status in BAD and self.model.may_retry(job):
            self.model.retry(top)
        assert self.call(client, ops.change_job(b"retry", job.id)) == bool(top)

    # The end

    def drain(self, operator):
        """P3 and P12: once nothing is in the way, all are served."""
        model = self.model
        for client in self.clients:
            if not client.connected:
                self.reconnect(client)
        for name in dict(model.limits.keys()):
            self.set_limit(operator, name, None)
        for name in list(model.server_limits):
            self.set_server(operator, name, None)
        for name in list(model.queues):
            self.set_queue(operator, name, maximum=0, servers=[], paused=False, max_waiting=0)
        for name in list(model.tenants):
            self.set_tenant(operator, name, weight=1, maximum=0, paused=False)
        if model.live:
            self.join(b"last", b"Z", (b"x", b"y", b"z"))
        idle = 0
        while model.holds or model.waiting or model.live:
            idle = 0 if model.holds or model.running else idle + 1
            assert idle < 30, f"P3, P12: these are never served: {model.waiters()}"
            if model.holds:
                self.release(model.holds[0], model.holds[0].client or operator)
            elif model.running:
                self.finish(model.running[0])
            self.tick(SECOND if idle else 0)

    def check_nothing_is_left(self):
        """P13, once every client has closed and all results have expired."""
        for client in list(self.clients):
            self.leave(client)
        self.rig.now += 2 * KEEP
        for generation in range(1, 50):
            lease = b"sweeper.0/%06x" % generation
            self.rig.send(lease, -1, OPEN, ops.ready(), ops.beat(0))
            self.rig.send(lease, -1, ops.close_lease())
            if not (left := self.rig.contents()):
                return
        raise AssertionError(f"P13: something is left: {sorted(left)[:10]}")
