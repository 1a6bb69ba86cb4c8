"""What an operator can change. An action checks its form and makes a plan, which runs once it has been confirmed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import ImmutableMultiDict

from coord import checks
from coord.api.sync.client import Client
from coord.errors import JobNotFound
from coord.flows.jobinfo import JobInfo
from coord.inspect import revoking
from coord.inspect.phrases import counted, plain, who

MOST_JOBS = 500

type Form = ImmutableMultiDict[str, str]


@dataclass(frozen=True)
class Plan:
    what: str  # an order, for the question and the log
    effect: str
    run: Callable[[], str | None]  # it may say what came of it
    jobs: Sequence[JobInfo] = ()
    drastic: bool = False


ACTIONS: dict[str, Callable[[Client, Form], Plan]] = {}


def action[F: Callable[[Client, Form], Plan]](function: F) -> F:
    ACTIONS[function.__name__] = function
    return function


def _name(form: Form, field: str = "name") -> str:
    checks.name(name := form.get(field, ""), f"the {field}")
    return name


def _limit(form: Form) -> int | None:
    """None if the field was left empty."""
    if not (text := form.get("limit", "").strip()):
        return None
    if not text.isdecimal() or len(text) > 20:
        raise ValueError(f"the limit must be a whole number, not {text[:40]!r}")
    return checks.count(int(text), "the limit", 0)


def _chosen(client: Client, form: Form) -> list[JobInfo]:
    """The oldest first."""
    ids, found = dict.fromkeys(form.getlist("job")), []
    if not 0 < len(ids) <= MOST_JOBS:
        raise ValueError(f"select from 1 to {MOST_JOBS} jobs")
    for job_id in ids:
        with suppress(JobNotFound):
            found.append(client.job(job_id).info())
    if not found:
        raise JobNotFound("no job that you selected is known; they may have expired")
    return sorted(found, key=lambda job: job.enqueued_at)


def _each(jobs: Sequence[JobInfo], change: Callable[[str], bool], past: str) -> str:
    changed = 0
    for job in jobs:
        with suppress(JobNotFound):
            changed += change(job.id)
    left = f" Left {counted(len(jobs) - changed, 'job')} alone, whose status does not allow it."
    return f"{past} {counted(changed, 'job')}.{left if changed < len(jobs) else ''}"


@action
def retry(client: Client, form: Form) -> Plan:
    jobs = _chosen(client, form)  # in this order, they keep their order on a key
    return Plan(
        f"Retry {counted(len(jobs), 'job')}",
        "A failed or cancelled job is enqueued again, with all its retries. One that waits to try again is due now.",
        lambda: _each(jobs, lambda job_id: client.job(job_id).retry(), "Retried"),
        jobs,
    )


@action
def cancel(client: Client, form: Form) -> Plan:
    jobs = _chosen(client, form)[::-1]  # or each would hand its key to the next, which might start
    return Plan(
        f"Cancel {counted(len(jobs), 'job')}",
        "A job that has not started never will. A running one keeps its slot and its keys until its code stops.",
        lambda: _each(jobs, lambda job_id: client.job(job_id).cancel(), "Cancelled"),
        jobs,
        drastic=True,
    )


@action
def pause(client: Client, form: Form) -> Plan:
    name, effect = _name(form), "No more of its jobs start until it is resumed. Running ones go on."
    return Plan(f"Pause queue {name!r}", effect, lambda: client.set_queue(name, paused=True))


@action
def resume(client: Client, form: Form) -> Plan:
    name = _name(form)
    return Plan(f"Resume queue {name!r}", "Its jobs start again.", lambda: client.set_queue(name, paused=False))


@action
def limit_queue(client: Client, form: Form) -> Plan:
    name, limit = _name(form), _limit(form)
    if limit == 0:
        raise ValueError("a queue's maximum is at least 1; leave it empty for none, or pause the queue")
    return Plan(
        f"Set the maximum of queue {name!r} to {limit:,}" if limit else f"Remove the maximum of queue {name!r}",
        "The maximum counts its running jobs on all servers. Those that run now go on.",
        lambda: client.set_queue(name, maximum=limit or 0),
    )


def _override(subject: str, limit: int | None, stated: str, zero: str, run: Callable[[], None]) -> Plan:
    if limit is None:
        return Plan(f"Reset the limit of {subject}", f"It goes back to {stated}.", run)
    effect = f"This wins over {stated}, until it is reset. Nobody is evicted. {zero if limit == 0 else ''}"
    return Plan(f"Set the limit of {subject} to {limit:,}", effect, run, drastic=limit == 0)


@action
def limit_semaphore(client: Client, form: Form) -> Plan:
    name, limit = _name(form), _limit(form)
    zero = "At 0, no permit is granted."
    return _override(f"semaphore {name!r}", limit, "what requests state", zero, lambda: client.set_limit(name, limit))


@action
def limit_server(client: Client, form: Form) -> Plan:
    name, limit = _name(form), _limit(form)
    zero = "At 0, the server takes no more jobs."
    return _override(f"server {name!r}", limit, "its workers' --max-jobs", zero, lambda: client.set_server(name, limit))


@action
def revoke(client: Client, form: Form) -> Plan:
    kind, name = _name(form, "kind"), _name(form)
    if not (found := revoking.holders(client, kind, name, _name(form, "holder"))):
        raise ValueError(f"that holder no longer has {kind} {name!r}")
    effect = (
        "The job is cancelled, and keeps what it holds until its code stops."
        if found[0].task
        else "The holder loses all that it took in the same request. It is told before the next is granted, "
        "but code that never checks its hold runs on."
    )
    return Plan(
        f"Revoke {kind} {name!r} from {plain(who(found[0]))}",
        effect,
        lambda: revoking.revoke(client, f"{kind} {name!r}", found[0])[1],
        drastic=True,
    )
