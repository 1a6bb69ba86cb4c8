"""A job's place in its tree: the jobs above it, and those just below."""

from collections.abc import Iterable
from typing import NamedTuple

from coord.flows import jobinfo
from coord.flows.jobinfo import JobInfo
from coord.flows.jobs import reference
from coord.flows.snapshot import ask_all
from coord.protocol import queries
from coord.session.session import Session
from coord.session.steps import Flow, Op

ANCESTORS = 10


class Family(NamedTuple):
    ancestors: list[JobInfo]  # the nearest ones, from the top down
    children: list[JobInfo]  # those of one page that exist by now
    step: JobInfo | None


def read_jobs(session: Session, ids: Iterable[str]) -> Flow[list[JobInfo]]:
    """Those that exist, as a listing has them."""
    rows = yield from ask_all(session, [Op(*queries.job(reference(job_id))) for job_id in ids], 8)
    return (yield from jobinfo.listed(filter(None, rows)))


def read(session: Session, job: JobInfo, start: int, stop: int) -> Flow[Family]:
    ancestors, above = list[JobInfo](), job.parent
    while above and len(ancestors) < ANCESTORS and (found := (yield from read_jobs(session, [above]))):
        ancestors, above = found + ancestors, found[0].parent
    if not (tree := job.tree):
        return Family(ancestors, [], None)
    children = yield from read_jobs(session, map(tree.child, range(tree.children)[start:stop]))
    steps = yield from read_jobs(session, filter(None, [tree.step]))
    return Family(ancestors, children, next(iter(steps), None))
