"""The client for asyncio: the names of `coord.Client`, awaited."""

from coord.api.aio.client import Client
from coord.api.aio.current import CurrentJob, current_job
from coord.api.aio.hold import Hold, Request
from coord.api.aio.job import Job
from coord.api.aio.scope import Scope
from coord.api.aio.selection import Selection

__all__ = ["Client", "CurrentJob", "Hold", "Job", "Request", "Scope", "Selection", "current_job"]
