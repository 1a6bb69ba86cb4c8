"""What becomes of a claimed job that must not start as it is."""

from coord import resources
from coord.flows.running import Run
from coord.protocol import verdicts
from coord.protocol.verdicts import Verdict
from coord.worker import attempt
from coord.worker.attempt import PermanentFailure
from coord.worker.loader import AnyTask


def _with_declared(held: bytes, declared: bytes) -> bytes:
    """Adds what the code declares and the job lacks. Nothing is taken away, or two deploys could undo each other."""
    needs = {(need.name, need.period): need for need in resources.unpack(held)}
    lacking = {
        key: need
        for need in resources.unpack(declared)
        if (key := (need.name, need.period)) not in needs or needs[key].weight < need.weight
    }
    return resources.pack(resources.ordered([*(needs | lacking).values()])) if lacking else held


def triage(task: AnyTask, run: Run) -> Verdict | None:
    """A job that does not start has used none of its rates."""
    verdict = _verdict(task, run)
    if verdict and (rates := [need for need in run.ticket.needs if need.period]):
        run.send_cost(rates, run.delivery.token, 0)
    return verdict


def _verdict(task: AnyTask, run: Run) -> Verdict | None:
    job = run.delivery
    if job.deaths >= task.max_deliveries:
        why = f"the process that ran it died on {job.deaths} deliveries, which is its max_deliveries"
        return attempt.failed(task, run, PermanentFailure(why))
    lacks_expiry = bool(task.expiry) and job.attempt == 1 and not job.expires
    if not (job.unrouted or task.template or lacks_expiry or (task.tenant and not job.tenant)):
        return None
    # It may have been enqueued by name, or by code that declared less.
    try:
        args, kwargs, _ = run.arguments = task.arguments(job.body)
    except ValueError as error:
        return attempt.failed(task, run, PermanentFailure(str(error)))
    try:
        queue, declared, tenant = task.declared(args, kwargs)
        spec = job.spec if declared == job.spec else _with_declared(job.spec, declared)
    except Exception as error:
        return attempt.failed(task, run, PermanentFailure(f"the job's keys cannot be made from its arguments: {error}"))
    if job.unrouted or spec != job.spec or lacks_expiry or (tenant and not job.tenant):
        return verdicts.reroute(queue if job.unrouted else job.queue, job.tenant or tenant, spec, task.expiry)
    return None
