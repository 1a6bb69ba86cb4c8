"""Judges a history against the promises. Each check yields a sentence for each violation."""

from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import pairwise

from tests.faults import tenants
from tests.faults.history import Enqueued, Failed, Fault, Held, Joined, Lapsed, Paused, Ran, Refused, Settled, Spent

PROGRESS = 60.0  # seconds after a fault within which every client must be served
FAILOVERS = {"fail_over", "cut_off_primary"}  # they may lose reports, which wait for no replica
NOTICE = 1.0  # a lapse is recorded at most this much later


class History:
    def __init__(self, events):
        self.of = defaultdict(list)
        for event in events:
            self.of[type(event)].append(event)
        self.holds = list({(hold.who, hold.token): hold for hold in sorted(self.of[Held], key=_end)}.values())
        self.amnesias = [fault for fault in self.of[Fault] if fault.forgets]
        self.forgotten_before = max((fault.healed for fault in self.amnesias), default=0)
        self.claims = defaultdict(list)
        for hold in self.holds:
            for name, weight, limit in hold.claims:
                self.claims[name].append((hold, weight, limit))

    def trusted_until(self, hold):
        """A detached hold lasts only as long as Redis remembers it."""
        forgotten = (f.start for f in self.amnesias if hold.detached and f.healed >= hold.asked)
        return min(hold.end, min(forgotten, default=hold.end))

    def lapsed(self, who, start, end):
        return any(lapse.who == who and start <= lapse.at <= end + NOTICE for lapse in self.of[Lapsed])

    def disturbed(self, hold):
        """Whether the waiter may have been disconnected, and so rightly passed over."""
        return self.lapsed(hold.who, hold.asked, hold.start) or any(
            hold.who in fault.touched and fault.start <= hold.start and hold.asked <= fault.settled
            for fault in self.of[Fault]
        )

    def counts(self):
        """The operations that it has a record of. A hold is an acquire and a release."""
        holds = sum(hold.asked > 0 for hold in self.holds)  # the others are jobs
        return Counter(
            acquires=holds + len(self.of[Refused]),
            releases=holds,
            enqueues=len(self.of[Enqueued]),
            joins=len(self.of[Joined]),
            job_runs=len(self.of[Ran]),
        )


def _end(hold):
    return hold.end


def limits(history):
    """P1, P6: those who trust their holds never pass a limit together."""
    for name, claims in history.claims.items():
        changes = []
        for hold, weight, limit in claims:
            if (end := history.trusted_until(hold)) >= hold.start:
                changes += [(hold.start, False, weight, limit, hold), (end, True, weight, limit, hold)]
        used, inside = 0, {}
        for at, leaves, weight, limit, hold in sorted(changes, key=lambda change: change[:2]):
            used += -weight if leaves else weight
            if leaves:
                del inside[id(hold)]
                continue
            inside[id(hold)] = hold
            if used > limit:
                yield f"limit: {name} was over its limit at {at:.6f}, held by {list(inside.values())}"


def rates(history):
    """P1 for rates. A Redis that has forgotten units hears of them again only from clients that keep their lease."""
    changes, counted = [], set()  # each is a time, a name, units, and the grant that they have to fit with
    for spent in history.of[Spent]:
        if not history.lapsed(spent.who, spent.at - NOTICE, spent.at + spent.per):
            counted.add((spent.token, spent.name))
            changes += [(spent.token, spent.name, spent.weight, spent)]
            changes += [(spent.token + spent.per * 1e6, spent.name, -spent.weight, None)]
    for it in history.of[Settled]:
        forgotten = it.change > 0 and history.lapsed(it.who, it.at - NOTICE, it.at + (it.end - it.start) / 1e6)
        if (it.token, it.name) in counted and it.start < it.end and not forgotten:
            changes += [(it.start, it.name, it.change, None), (it.end, it.name, -it.change, None)]
    used = Counter()
    for _, name, units, spent in sorted(changes, key=lambda change: (change[0], change[3] is not None)):
        used[name] += units
        if spent and used[name] > spent.limit:
            yield f"rate: {used[name]} units of {name} were spent in the {spent.per} s up to {spent}"


def pauses(history):
    """Nothing is granted during a pause, which is remembered as spent units are."""
    for pause in history.of[Paused]:
        if not history.lapsed(pause.who, pause.at - NOTICE, pause.at + (pause.end - pause.start) / 1e6):
            for spent in history.of[Spent]:
                if spent.name == pause.name and pause.start < spent.token < pause.end:
                    yield f"pause: {spent} was granted during {pause}"


def tokens(history):
    """P7: a token is above all that were granted before it was asked for, and all before it on its lock."""
    by_start = sorted(history.holds, key=lambda hold: hold.start)
    starts, highest = [hold.start for hold in by_start], []
    for hold in by_start:
        highest.append(max(hold.token, highest[-1] if highest else 0))
    for hold in by_start:
        if (earlier := bisect_right(starts, hold.asked)) and highest[earlier - 1] >= hold.token:
            yield f"token: {highest[earlier - 1]} had been granted before {hold} asked"
    for name, claims in history.claims.items():
        alone = sorted((hold for hold, weight, limit in claims if weight == limit), key=lambda hold: hold.start)
        for before, after in pairwise(hold for hold in alone if history.trusted_until(hold) >= hold.start):
            if before.token >= after.token:
                yield f"token: on {name}, {after} came after {before}"


def order(history):
    """P2: whoever asks after a connected waiter has joined the line is granted after it."""
    for name, claims in history.claims.items():
        plain = sorted((hold for hold, _, _ in claims if len(hold.claims) == 1), key=lambda hold: hold.token)
        latest = None  # of those granted so far, the last to have asked
        for hold in plain:
            if latest and hold.in_line and hold.in_line < latest.asked and not history.disturbed(hold):
                yield f"order: on {name}, {latest} overtook {hold}"
            if latest is None or hold.asked > latest.asked:
                latest = hold


def jobs(history):
    """P12, and an ordered task's job does not start until the one before it has succeeded."""
    first, done = {}, {}
    for run in sorted(history.of[Ran], key=lambda run: run.start):
        first.setdefault(run.job, run.start)
        if run.succeeded:
            done.setdefault(run.job, run.start)
    last = {}
    for job in sorted(history.of[Enqueued], key=lambda job: job.asked):
        if job.job not in done:
            if job.asked > history.forgotten_before:
                yield f"lost: {job} was acknowledged and never finished"
        elif job.sequence:
            if (before := last.get(job.sequence)) and first[job.job] < done[before.job]:
                yield f"sequence: {job} started before {before} had succeeded"
            last[job.sequence] = job


def trees(history):
    """A tree has one join, and keeps its lock until then. A join that never runs is a job that was lost."""
    losses = [fault for fault in history.of[Fault] if fault.forgets or fault.name in FAILOVERS]

    def unharmed(one, other):
        start, end = min(one.start, other.start), max(one.end, other.end)
        return not any(fault.start <= end and start <= fault.settled for fault in losses)

    first, last = {}, {}
    for it in sorted(history.of[Joined], key=_end):
        if (earlier := first.setdefault(it.tree, it)).join != it.join and unharmed(earlier, it):
            yield f"join: {it} came after {earlier}"
        if (before := last.get(it.key)) and before.tree != it.tree and it.start < before.end and unharmed(before, it):
            yield f"tree: {it} began while {before} had its lock"
        last[it.key] = it


def progress(history):
    """Every client is served again after a fault, and nothing is left waiting or held."""
    by_client = defaultdict(list)
    for hold in history.holds:
        by_client[hold.who].append(hold)
    for fault in history.of[Fault]:
        for who in fault.clients:
            if not any(fault.healed < hold.asked and hold.start < fault.healed + PROGRESS for hold in by_client[who]):
                yield f"progress: {who} was granted nothing after {fault}"
    for failure in history.of[Failed]:
        yield f"failure: {failure.who}: {failure.why}"


def violations(history):
    return [
        violation
        for check in (limits, rates, pauses, tokens, order, jobs, trees, progress, *tenants.CHECKS)
        for violation in check(history)
    ]
