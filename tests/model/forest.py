"""The promises about trees of jobs: what is made when, what stays held, and how a parent ends."""

from dataclasses import replace

from tests.model.roster import Roster

BAD = ("failed", "cancelled")


def holding(job):
    return [need for need in job.needs if not need.period] if not job.tree.release else []


def is_step(job):
    return job.parent is not None and job.parent.tree.step is job


def is_covered(need, job):
    """Steps enter what is held above them again. Across a group, only readers share."""
    entered = True
    while job.parent:
        entered, job = entered and is_step(job), job.parent
        for held in holding(job):
            if (
                held.name == need.name
                and need.weight <= held.weight
                and (entered or (not held.stage and held.weight == 1))
            ):
                return True
    return False


class Forest(Roster):
    def holders_kept_by(self, waiter):
        holders = super().holders_kept_by(waiter)
        while waiter := getattr(waiter, "parent", None):
            holders += [waiter] * bool(holding(waiter))
        return holders

    def _beget(self, parent, job):
        job.parent, job.priority, job.tenant = parent, parent.priority, job.tenant or parent.tenant
        job.needs = [need for need in job.needs if not is_covered(need, job)]
        released = parent.tree.release and any(
            not need.period and need.name in {n.name for n in job.needs} for need in parent.needs
        )
        place = parent.place if is_step(job) else (parent.place[0] - 1, next(self.order))
        self.submit(job, self.clock(), None if released else place)

    def _splice_above(self, job):
        """A step that goes on takes the place of a parent that is a step itself, and that nothing depends on."""
        middle = job.parent
        if is_step(job) and is_step(middle) and not (holding(middle) or middle.cancelled or self._failures(middle)):
            job.parent, middle.parent.tree.step = middle.parent, job
            middle.tree.step = None
            self.discard(middle)

    def discard(self, job):
        super().discard(job)
        for below in self._below(job) if job.tree else ():
            self.discard(below)

    def open(self, job, tree):
        if job.cancelled:
            return self.finish(job, "cancelled")
        self._splice_above(job)
        job.tree = tree
        self._hold(job)
        for child in tree.children:
            self._beget(job, child)
        self._go_on(job)

    def _hold(self, job):
        self.set_status(job, "parent")
        if job.tree.release:
            self.end(job)

    def _below(self, job):
        return [*job.tree.children, *filter(None, [job.tree.step])]

    def _failures(self, job):
        return [child for child in job.tree.children if child.status in BAD]

    def _go_on(self, parent):
        tree = parent.tree
        if parent.status != "parent" or any(not job.ended for job in self._below(parent)):
            return
        following = tree.otherwise if self._failures(parent) else tree.then
        if following and not tree.step and not parent.cancelled:
            tree.step = replace(following)
            self._beget(parent, tree.step)
        else:
            self.finish(parent, "failed" if any(job.status in BAD for job in self._below(parent)) else "done")

    def finish(self, job, status):
        super().finish(job, status)
        if job.parent:
            self._go_on(job.parent)

    def cancel(self, job):
        super().cancel(job)
        for below in self._below(job) if job.status == "parent" else ():
            if not below.ended:
                self.cancel(below)

    def may_retry(self, job):
        """Returns the job that a retry of this one starts from, if there may be one now."""
        while job.parent and job.parent.status in BAD:
            job = job.parent
        parent = job.parent
        return job if not parent or (parent.status == "parent" and not (parent.cancelled or parent.tree.step)) else None

    def retry(self, job):
        if job.tree:
            job.needs = [need for need in job.needs if not need.period]
        super().retry(job)
        if job.tree and not job.needs:
            self.resume(job)

    def resume(self, job):
        """A parent that is retried goes on once it holds its own again: what failed runs, and then the join."""
        self._hold(job)
        if self._failures(job) and job.tree.step:
            self.discard(job.tree.step)
            job.tree.step = None
        for below in [below for below in self._below(job) if below.status in BAD]:
            self.set_status(below, "waiting")  # all of them first, so that the first to end does not end the group
        for below in self._below(job):
            if below.status == "waiting":
                self.retry(below)
        self._go_on(job)
