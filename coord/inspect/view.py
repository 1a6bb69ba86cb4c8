"""What the status page shows. Anyone who can reach the page reads it, so it has no arguments and no error messages."""

import re
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

import coord
from coord import checks
from coord.flows import jobinfo, snapshot
from coord.flows.jobinfo import JobInfo, JobStatus
from coord.flows.snapshot import QueueInfo, Snapshot
from coord.inspect.phrases import Explanation
from coord.inspect.why import Inquiry

ROWS, TICKETS, EXPLAINED, FAILURES = 50, 4, 10, 10


def _discreet(job: JobInfo) -> JobInfo:
    """An exception's message often quotes the arguments, so only its type is left."""
    kind = job.error and re.match(r"[\w.<>]+(?=:|\Z)", job.error)
    return replace(job, error=job.error and (kind[0] if kind else "an error"), traceback=None, args=None, kwargs=None)


class _DiscreetInquiry(Inquiry):
    def _job(self, job: JobInfo, links: int) -> Explanation:
        return super()._job(_discreet(job), links)


@dataclass(frozen=True)
class View:
    state: Snapshot
    queues: list[QueueInfo]  # if there are too many, those with the most waiting
    reasons: dict[str, Explanation]  # by queue
    failures: list[JobInfo]


def read(client: coord.Client) -> View:
    state, inquiry = client.snapshot(resources=ROWS, tickets=TICKETS), _DiscreetInquiry(client)
    busiest = sorted(state.queues, key=lambda queue: -queue.waiting)[:ROWS]
    reasons = {queue.name: inquiry.queue(queue.name) for queue in busiest[:EXPLAINED] if queue.waiting}
    failed, _ = client._driver.run(jobinfo.page(JobStatus.FAILED, b"failed", b"", b""))
    newest = sorted(failed, key=lambda job: job.ended_at or state.taken_at, reverse=True)[:FAILURES]
    return View(state, sorted(busiest, key=lambda queue: queue.name), reasons, [_discreet(job) for job in newest])


def explain(client: coord.Client, name: str) -> list[Explanation]:
    """About the job, the queue and the resource of that name. Raises `ValueError` if it cannot be a name."""
    checks.name(name, "the name")
    inquiry, found = _DiscreetInquiry(client), []
    with suppress(coord.JobNotFound):
        found.append(inquiry.job(name))
    if any(astuple(client._driver.run(snapshot.read_queue(name)))[1:]):  # it has a job or a setting
        found.append(inquiry.queue(name))
    if (resource := inquiry.resource(name)).reason != "free":
        found.append(resource)
    return found or [Explanation("idle", f"No job has the id {name!r}, and nothing holds or waits for that name.")]
