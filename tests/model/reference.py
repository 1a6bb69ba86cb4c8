"""The whole reference. Its bases judge what the engine does, and this judges what it leaves undone.

Once clients and workers have done all that they were told to, nobody waits who could go on: the bound is no steps at
all. The one exception is a job that had a slot when it joined a line, and has none when its turn comes. It keeps that
turn for OFFER, and a queue's jobs that need the same count as one, however many they are.
"""

from math import inf

from tests.model.forest import Forest
from tests.model.requests import SLACK, Job

OFFER = 500_000


def linked(seeds, others):
    """The seeds, and those of the others that share a resource with them, directly or through a chain."""
    found, rest = list(seeds), {other: other.keys for other in others if other not in seeds}
    keys = {name for seed in seeds for name in seed.keys}
    while joined := [other for other, needed in rest.items() if needed & keys]:
        found += joined
        keys.update(*map(rest.pop, joined))
    return found


class Reference(Forest):
    def __init__(self, clock, workers):
        super().__init__(clock, workers)
        self.unnoticed = set()  # resources that nobody has touched since one of their waiters went away
        self.excused_until = 0

    @property
    def excused(self):
        return self.clock() < self.excused_until

    def contenders(self):
        """Those who may stand in a line."""
        clients = [each for each in self.waiting if each.present or len(each.needs) > 1 or each.keys & self.unnoticed]
        return [*clients, *(job for job in self.waiting_jobs() if job.picked)]

    def _is_stuck(self, waiter):
        lacking = (need for need in waiter.needs if not self.has_room(need, surely=True))
        return waiter.keys & self.unnoticed or any(need.weight <= self.limit(need) for need in lacking)

    def _able(self, contenders):
        """Those who fit, have a slot and their turn, and have nobody in their lines who must wait."""
        stuck = linked([waiter for waiter in contenders if self._is_stuck(waiter)], contenders)
        shut = self.unnoticed.union(*(waiter.keys for waiter in stuck))
        clients, jobs = (
            [each for each in group if not each.keys & shut and self.fits(each, surely=True)]
            for group in (self.eligible(), filter(self.has_slot, self.due_jobs(SLACK)))
        )
        return [*clients, *(job for job in jobs if not self.earlier_on_its_locks(job))]

    def _patience(self, waiter, contenders):
        jobs = [each for each in linked([waiter], contenders)[1:] if isinstance(each, Job)]
        kinds = {(self.circle(job), job.priority, frozenset(job.keys), job.started) for job in jobs}
        return len(kinds) * (OFFER + SLACK)

    def _check_lines(self, contenders):
        """Where all who wait are clients that need one resource, the first must not fit."""
        mixed = self.unnoticed.union(
            *(each.keys for each in contenders if len(each.needs) > 1 or isinstance(each, Job))
        )
        for waiter in sorted(self.eligible(), key=lambda request: request.order):
            assert waiter.keys & mixed or not self.fits(waiter, surely=True), "P4: the first waiter is stranded"
            mixed |= waiter.keys

    def check_progress(self):
        now, contenders = self.clock(), self.contenders()
        able = [] if self.excused else self._able(contenders)
        for waiter in self.waiters():
            waiter.able_since = min(waiter.able_since, now) if waiter in able else inf
        for job in self.waiting_jobs():
            was_standing, job.present = job.present, not self.excused and job.due + SLACK <= now and self.stands(job)
            job.since = job.since if was_standing else next(self.order)
        if self.excused:
            return
        assert not self.deadlocked(surely=True), "a deadlock was not reported"
        self._check_lines(contenders)
        for waiter in able:
            assert now < waiter.able_since + self._patience(waiter, contenders), f"starvation: {waiter} could go on"
