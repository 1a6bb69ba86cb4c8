"""What each page reads.

A page is a function here and the template of the same name. Its parameters after the survey are the fields of its
address. It does all its reading before it returns, as its facts are kept and shown again while Redis is away.
"""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from coord import checks
from coord.console.addresses import cursor, cursor_text
from coord.console.charts import chart
from coord.console.readings import Facts
from coord.flows.jobinfo import JobInfo, JobStatus
from coord.flows.snapshot import QueueInfo, ServerInfo
from coord.inspect.failures import error_type, grouped
from coord.inspect.listing import ROWS
from coord.inspect.phrases import Explanation, Subject, parts
from coord.inspect.survey import Survey
from coord.resources import KINDS

FEW = 6  # rows of each kind on the overview
EXPLAINED = 5  # rows of a list
LAST_PAGE = 20_000  # of the largest group
LONGEST = 20_000  # characters of a value or a traceback
COUNTED = ("running", "waiting", "scheduled", "failed")

PAGES: dict[str, Callable[..., Facts]] = {}


def page[F: Callable[..., Facts]](function: F) -> F:
    PAGES[function.__name__] = function
    return function


def _bounds(number: str) -> tuple[int, int]:
    if not (number.isdecimal() and len(number) < 9 and 1 <= int(number) <= LAST_PAGE):
        raise ValueError(f"the page must be a number from 1 to {LAST_PAGE:,}")
    return (int(number) - 1) * ROWS, int(number) * ROWS


def _paged[T](rows: Sequence[T], number: str) -> tuple[Sequence[T], Facts]:
    start, stop = _bounds(number)
    return rows[start:stop], {"number": int(number), "more": len(rows) > stop}


def _reasons(survey: Survey, queues: Sequence[QueueInfo]) -> dict[str, Explanation]:
    return {queue.name: survey.why.queue(queue.name) for queue in queues[:EXPLAINED] if queue.waiting}


def _distinct(reasons: Iterable[tuple[Subject, Explanation]]) -> list[Explanation]:
    """A resource at which an earlier sentence has arrived is not explained again."""
    kept, told = [], set[object]()
    for subject, why in reasons:
        if subject.kind not in KINDS.values() or subject not in told:
            kept.append(why)
            told.update(parts(why.words))
    return kept


def _shown(value: object) -> str:
    """On one line if it fits. It is cut, as a value can be 16 MiB and its page is refreshed."""
    brief = reprlib.Repr(
        maxlevel=8, maxtuple=100, maxlist=100, maxdict=100, maxset=100, maxstring=5000, maxlong=200, maxother=500
    )
    if len(line := brief.repr(value)) <= 80:
        return line
    brief.indent = 2
    return brief.repr(value)


def _cut(text: str) -> str:
    """The middle goes, because a traceback ends with what matters."""
    if len(text) <= LONGEST:
        return text
    return f"{text[: LONGEST // 2]}\n[{len(text) - LONGEST:,} characters left out]\n{text[-LONGEST // 2 :]}"


def _job_list(survey: Survey, status: str, after: str, **given: str) -> Facts:
    """It may be narrowed by a `queue`, a `task`, a `tenant` and a type of `error`."""

    def keep(job: JobInfo) -> bool:
        return "error" not in only or error_type(job) == only["error"]

    if status not in JobStatus:
        raise ValueError(f"the status must be one of {', '.join(JobStatus)}, not {status!r}")
    only = {field: value for field, value in given.items() if value}
    queue, task, tenant = map(only.get, ("queue", "task", "tenant"))
    start = cursor(after, (status, queue))
    found, following = survey.jobs(JobStatus(status), queue, start, keep, task=task, tenant=tenant)
    rows = {"jobs": found, "paused": survey.paused(found)}
    return rows | {"status": status, "only": only, "following": cursor_text(following, (status, queue))}


def _counts(queues: Sequence[QueueInfo]) -> dict[str, int]:
    """As the lists have them, in which a job that waits for its tree is waiting."""
    counts = {status: sum(getattr(queue, status) for queue in queues) for status in COUNTED}
    return counts | {"waiting": counts["waiting"] + sum(queue.parents for queue in queues)}


@page
def overview(survey: Survey) -> Facts:
    return {
        "state": survey.state,
        "totals": {status: survey.total(status) for status in COUNTED},
        "locks": survey.locks,
        "workers": sum(worker.connected for server in survey.servers for worker in server.workers),
        "charts": {count: chart(survey.last_hour, count) for count in ("done", "waiting", "failed")},
        "reasons": _distinct(survey.longest(3)),
        "queues": survey.queues[:FEW],
        "tenants": survey.state.tenants[:FEW],
        "servers": survey.servers[:FEW],
        "resources": survey.resources[:FEW],
        "groups": grouped(survey.failures)[:FEW],
    }


@page
def queues(survey: Survey, page: str = "1") -> Facts:
    rows, pager = _paged(survey.queues, page)
    return {"queues": rows, "reasons": _reasons(survey, rows), **pager}


@page
def queue(survey: Survey, name: str, status: str = "waiting", after: str = "") -> Facts:
    info = survey.queue(name)
    facts = {"queue": info, "counts": _counts([info]), "why": survey.why.queue(name)}
    return facts | _job_list(survey, status, after, queue=name)


@page
def tenants(survey: Survey, after: str = "") -> Facts:
    rows, following = survey.tenants(cursor(after, "tenants"))
    reasons = {row.name: survey.why.tenant(row.name) for row in rows[:EXPLAINED] if row.waiting and row.held_back}
    return {"tenants": rows, "reasons": reasons, "following": cursor_text(following, "tenants")}


@page
def tenant(survey: Survey, name: str, status: str = "waiting", after: str = "") -> Facts:
    info = survey.tenant(name)
    counts = {"running": info.running, "waiting": info.waiting}
    facts = {"tenant": info, "counts": counts, "why": survey.why.tenant(name)}
    return facts | _job_list(survey, status, after, tenant=name)


@page
def jobs(survey: Survey, status: str = "running", task: str = "", error: str = "", after: str = "") -> Facts:
    counts = {} if task or error else _counts(survey.queues)
    return {"counts": counts, **_job_list(survey, status, after, task=task, error=error)}


@page
def job(survey: Survey, name: str, page: str = "1") -> Facts:
    info, (start, stop) = survey.job(name), _bounds(page)
    given = {"Arguments": info.args or None, "Keyword arguments": info.kwargs or None, "Meta": info.meta or None}
    values = {**given, "Result": survey.result(info)}
    texts = {"Traceback": info.traceback.rstrip()} if info.traceback else {}
    texts |= {title: _shown(value) for title, value in values.items() if value is not None}
    small = replace(info, args=None, kwargs=None, meta=None, traceback=None, error=info.error and info.error[:1000])
    return {
        "job": small,
        "why": survey.why.known_job(small),
        "texts": {title: _cut(text) for title, text in texts.items()},
        "family": (family := survey.family(small, start, stop)),
        "paused": survey.paused([*family.children, *filter(None, [family.step])]),
        "number": int(page),
        "more": bool(info.tree and info.tree.children > stop),
    }


@page
def failures(survey: Survey, page: str = "1") -> Facts:
    rows, pager = _paged(grouped(survey.failures), page)
    return {"groups": rows, "read": len(survey.failures), "total": survey.total("failed"), **pager}


@page
def resources(survey: Survey, page: str = "1") -> Facts:
    rows, more = survey.resources_between(*_bounds(page))
    return {"resources": rows, "locks": survey.locks, "number": int(page), "more": more}


@page
def resource(survey: Survey, kind: str, name: str) -> Facts:
    (info,) = survey.detailed([Subject(kind, name)], ROWS)
    return {"resource": info, "why": survey.why.resource(name, kind), "most": ROWS}


@page
def servers(survey: Survey, page: str = "1") -> Facts:
    rows, pager = _paged(survey.servers, page)
    return {"servers": rows, **pager}


@page
def server(survey: Survey, name: str, page: str = "1") -> Facts:
    checks.name(name, "a server's name")
    rows, pager = _paged([job for job in survey.why.running if job.server == name], page)
    return {"server": survey.state.server(name) or ServerInfo(name, None, None, 0, ()), "jobs": rows, **pager}


@page
def schedules(survey: Survey, page: str = "1") -> Facts:
    rows, pager = _paged(survey.schedules, page)
    return {"schedules": rows, **pager}


@page
def search(survey: Survey, q: str = "", after: str = "") -> Facts:
    if not q:
        return {"exact": [], "found": [], "following": ""}
    checks.name(q, "what you look for")
    exact = {} if after else dict(survey.why.about(q))
    found, following = survey.search(q, cursor(after, q))
    others = [subject for subject in found if subject not in exact]
    return {"exact": list(exact.values()), "found": others, "following": cursor_text(following, q)}
