"""What an operator can change. An action checks its form and makes a plan, which runs once it has been confirmed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from coord import checks, resources
from coord.api.sync.client import Client
from coord.api.sync.selection import Selection
from coord.errors import JobNotFound
from coord.flows.jobinfo import JobInfo
from coord.inspect import revoking
from coord.inspect.failures import of_type
from coord.inspect.family import read_jobs
from coord.inspect.phrases import counted, plain, who
from coord.inspect.why import Inquiry

MOST_JOBS, SAMPLE = 500, 10

type Form = ImmutableMultiDict[str, str]


@dataclass(frozen=True)
class Plan:
    what: str  # an order, for the question and the log
    effect: str
    run: Callable[[], str | None]  # it may say what came of it
    jobs: Sequence[JobInfo] = ()
    unlisted: int = 0  # how many more jobs there are
    drastic: bool = False
    pinned: Mapping[str, object] = frozendict()  # fields that the confirmation adds to the form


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


def _ticked(client: Client, form: Form) -> Selection:
    if not 0 < len(ids := form.getlist("job")) <= MOST_JOBS:
        raise ValueError(f"select from 1 to {MOST_JOBS} jobs")
    chosen = Selection(client)
    client._driver.run(chosen._read_ids(client._driver.session, ids))
    return chosen


def _matching(client: Client, form: Form, age: float) -> tuple[Selection, str]:
    """All that a list has on any of its pages and are at least so old, and the words for them."""
    only = {field: form[field] for field in ("queue", "task", "tenant", "error") if field in form}
    filters: Any = only | ({"error": of_type(only["error"])} if "error" in only else {})
    chosen = client.select_jobs(status := _name(form, "status"), older_than=age, **filters)
    narrowed = " and ".join(f"{field} {value!r}" for field, value in only.items())
    return chosen, counted(len(chosen), f"{status} job") + (narrowed and f" of {narrowed}")


def _change(
    client: Client, form: Form, change: Callable[[Selection], int], past: str, effect: str, drastic: bool = True
) -> Plan:
    """What has joined a list since its jobs were counted for the confirmation is left out."""
    now = Inquiry(client).now.timestamp()
    counted_at = float(form.get("counted_at", now))
    if "status" in form:
        chosen, which = _matching(client, form, max(now - counted_at, 0))
    else:
        which = counted(len(chosen := _ticked(client, form)), "job")
    if not chosen:
        raise JobNotFound("no job that you selected is there; they may have expired or moved on")

    def run() -> str:
        left = len(chosen) - (changed := change(chosen))
        rest = f" Left {counted(left, 'job')} alone, whose status does not allow it." if left else ""
        return f"{past} {counted(changed, 'job')}.{rest}"

    ids = chosen.ids(SAMPLE if "status" in form else MOST_JOBS)
    jobs = client._driver.run(read_jobs(client._driver.session, ids))
    what = f"{change.__name__.capitalize()} {which}"
    return Plan(what, effect, run, jobs, len(chosen) - len(jobs), drastic, {"counted_at": counted_at})


@action
def retry(client: Client, form: Form) -> Plan:
    effect = "A failed or cancelled job is enqueued again, with all its retries. One in a backoff is due now."
    return _change(client, form, Selection.retry, "Retried", effect, drastic=False)


@action
def cancel(client: Client, form: Form) -> Plan:
    effect = "A job that has not started never will. A running one keeps its slot and its keys until its code stops."
    return _change(client, form, Selection.cancel, "Cancelled", effect)


@action
def forget(client: Client, form: Form) -> Plan:
    effect = "An ended job is removed with its arguments, its result and its tree, and can never be retried."
    return _change(client, form, Selection.forget, "Forgot", effect)


def _switch(kind: str, form: Form, change: Callable[..., None], paused: bool) -> Plan:
    name = _name(form)
    effect = "No more of its jobs start until it is resumed. Running ones go on." if paused else "Its jobs start again."
    return Plan(f"{'Pause' if paused else 'Resume'} {kind} {name!r}", effect, lambda: change(name, paused=paused))


@action
def pause(client: Client, form: Form) -> Plan:
    return _switch("queue", form, client.set_queue, paused=True)


@action
def resume(client: Client, form: Form) -> Plan:
    return _switch("queue", form, client.set_queue, paused=False)


@action
def pause_tenant(client: Client, form: Form) -> Plan:
    return _switch("tenant", form, client.set_tenant, paused=True)


@action
def resume_tenant(client: Client, form: Form) -> Plan:
    return _switch("tenant", form, client.set_tenant, paused=False)


def _maximum(kind: str, form: Form, change: Callable[..., None], where: str) -> Plan:
    name, limit = _name(form), _limit(form)
    if limit == 0:
        raise ValueError(f"a {kind}'s maximum is at least 1; leave it empty for none, or pause the {kind}")
    return Plan(
        f"Set the maximum of {kind} {name!r} to {limit:,}" if limit else f"Remove the maximum of {kind} {name!r}",
        f"The maximum counts its running jobs {where}. Those that run now go on.",
        lambda: change(name, maximum=limit or 0),
    )


@action
def limit_queue(client: Client, form: Form) -> Plan:
    return _maximum("queue", form, client.set_queue, "on all servers")


@action
def limit_tenant(client: Client, form: Form) -> Plan:
    return _maximum("tenant", form, client.set_tenant, "in all queues")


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
def limit_rate(client: Client, form: Form) -> Plan:
    name, limit, per = _name(form), _limit(form), float(form["per"]) if "per" in form else None
    subject = f"rate {name!r}" + ("" if per is None else f" in {resources.period(per) / 1e6:,g} s")
    zero = "At 0, no unit is granted."
    return _override(subject, limit, "what requests state", zero, lambda: client.set_rate(name, limit, per))


@action
def resume_rate(client: Client, form: Form) -> Plan:
    name, effect = _name(form), "It is granted again at once. A job may have paused it because a service said to wait."
    return Plan(f"End the pause of rate {name!r}", effect, lambda: client.resume_rate(name))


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
