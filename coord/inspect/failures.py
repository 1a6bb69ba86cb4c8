"""Errors by their type: failed jobs in groups, and jobs without what they were given."""

import re
from collections.abc import Iterable
from dataclasses import replace

from coord.flows.jobinfo import JobInfo


def error_type(job: JobInfo) -> str | None:
    found = job.error and re.match(r"[\w.<>]+(?=:|\Z)", job.error)
    return job.error and (found[0] if found else "an error")


def without_secrets(job: JobInfo) -> JobInfo:
    """An exception's message often quotes the arguments, so only its type is left."""
    return replace(job, error=error_type(job), traceback=None, args=None, kwargs=None, meta=None)


def grouped(jobs: Iterable[JobInfo]) -> list[list[JobInfo]]:
    """By task and type of error. The groups, and the jobs in each, keep the order in which they came."""
    groups: dict[tuple[str, str | None], list[JobInfo]] = {}
    for job in jobs:
        groups.setdefault((job.task, error_type(job)), []).append(job)
    return list(groups.values())
