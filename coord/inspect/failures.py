"""Errors by their type: failed jobs in groups, and jobs without what they were given."""

import re
from collections.abc import Iterable
from dataclasses import replace

from coord.flows.jobinfo import JobInfo

# The errors that coord words itself are sentences. These two are named by how they begin, and the rest are `OTHER`.
_IN_TREE, OTHER = {"its child": "a child failed", "its step": "a step failed"}, "an error"
_TYPE = rf"[\w.<>]+(?=:|\Z)|{'|'.join([*_IN_TREE, *_IN_TREE.values()])}"


def error_type(job: JobInfo) -> str | None:
    found = job.error and re.match(_TYPE, job.error)
    return job.error and (_IN_TREE.get(found[0], found[0]) if found else OTHER)


def of_type(name: str) -> re.Pattern[str]:
    """It finds the errors whose `error_type` is that."""
    start = next((start for start, label in _IN_TREE.items() if label == name), rf"{re.escape(name)}(:|\Z)")
    return re.compile(rf"\A(?!{_TYPE})" if name == OTHER else rf"\A(?={_TYPE}){start}")


def without_secrets(job: JobInfo) -> JobInfo:
    """An exception's message often quotes the arguments, so only its type is left. So may a note of progress."""
    progress = job.progress and job.progress._replace(note=None)
    return replace(job, error=error_type(job), traceback=None, args=None, kwargs=None, meta=None, progress=progress)


def grouped(jobs: Iterable[JobInfo]) -> list[list[JobInfo]]:
    """By task and type of error. The groups, and the jobs in each, keep the order in which they came."""
    groups: dict[tuple[str, str | None], list[JobInfo]] = {}
    for job in jobs:
        groups.setdefault((job.task, error_type(job)), []).append(job)
    return list(groups.values())
