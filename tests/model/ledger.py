"""The promises about resources. It knows nothing of lines, reservations or offers."""

from itertools import count
from math import inf

from coord.resources import EXCLUSIVE
from tests.model.requests import SLACK, Job, Use, key


class Ledger:
    def __init__(self, clock):
        self.clock, self.order = clock, count(1)
        self.waiting, self.holds, self.uses = [], [], []
        self.limits = {}  # an operator's, by name and period; 0 stands for every period
        self.pauses = {}
        self.last_token = 0

    def limit(self, need):
        return self.limits.get(key(need), self.limits.get((need.name, 0), need.limit))

    def set_limit(self, name, period, limit):
        self.limits = {key: old for key, old in self.limits.items() if key[0] != name or (period and key[1] != period)}
        if limit is not None:
            self.limits[name, period] = limit

    def too_heavy(self, request):
        return any(need.weight > self.limit(need) for need in request.needs)

    def used(self, need, surely=False):
        now, wanted = self.clock(), key(need)
        taken = (use.need for use in self.uses if (use.gone if surely else use.until) > now)
        return sum(other.weight for other in taken if key(other) == wanted)

    def has_room(self, need, surely=False):
        paused = self.pauses.get(need.name, 0) + SLACK * surely > self.clock()
        return not paused and need.weight + self.used(need, surely) <= self.limit(need)

    def fits(self, request, surely=False):
        return all(self.has_room(need, surely) for need in request.needs)

    def eligible(self):
        return [request for request in self.waiting if request.present and not self.too_heavy(request)]

    def holders_kept_by(self, waiter):
        """The holds that cannot end while it waits."""
        return [waiter.keeps] if waiter.keeps in self.holds else []

    def waiters(self):
        return self.waiting

    def take(self, request, token):
        assert token > self.last_token, "P7: a token did not rise"
        assert self.fits(request), "P1: a limit was passed"
        is_job = isinstance(request, Job)
        inherited = {name for holder in self.holders_kept_by(request) for name in holder.keys} if is_job else set()
        for other in self.eligible() if inherited.isdisjoint(request.keys) else ():
            if len(other.needs) == 1 and other.keys <= request.keys:
                alone = len(request.needs) == 1 and not is_job
                assert (other.order if alone else other.since) >= request.order, "P2: a waiter was overtaken"
        self.last_token = request.token = token
        for need in request.needs:
            self.use(request, need)

    def use(self, request, need):
        ends = self.clock() + need.period if need.period else inf
        self.uses.append(Use(request, need, ends, ends + SLACK))

    def grant(self, request, token):
        assert request in self.waiting, "a request was granted twice, or after it had ended"
        self.waiting.remove(request)
        self.take(request, token)
        self.holds.append(request)

    def settle(self, request, name, cost):
        """What comes back was spent with the grant, and what is over is spent from now."""
        for use in self.uses:
            if use.by is request and use.need.name == name:
                use.need = use.need._replace(weight=min(cost, use.need.weight))
        for need in request.needs:
            if need.name == name and cost > need.weight:
                self.use(request, need._replace(weight=cost - need.weight))

    def end_at(self, request, until, gone):
        for use in self.uses:
            if use.by is request and not use.need.period:
                use.until, use.gone = until, gone

    def end(self, request):
        self.end_at(request, 0, 0)
        now = self.clock()
        self.uses = [use for use in self.uses if use.gone > now]
        for group in (self.waiting, self.holds):
            if request in group:
                group.remove(request)

    def deadlocked(self, surely):
        """The waiters that can never pass, because of what the others of them keep."""
        waiters = [waiter for waiter in self.eligible() if len(waiter.needs) == 1] if surely else self.waiters()
        stuck = [waiter for waiter in waiters if self.holders_kept_by(waiter)]
        while True:
            holders = {holder for waiter in stuck for holder in self.holders_kept_by(waiter)}
            held = [need for holder in holders if not (surely and holder.ends < inf) for need in holder.needs]
            still = [waiter for waiter in stuck if any(self._shut(need, held, surely) for need in waiter.needs)]
            if still == stuck:
                return stuck
            stuck = still

    def _shut(self, need, held, surely):
        pinned = sum(other.weight for other in held if other.name == need.name and not other.period)
        if surely:
            return pinned > 0 and not need.stage and pinned + need.weight > EXCLUSIVE
        ahead = [other for waiter in self.waiters() for other in waiter.needs if other.name == need.name]
        return pinned > 0 and any(pinned + other.weight > self.limit(other) for other in [need, *ahead])
