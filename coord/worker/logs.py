"""Log lines that carry the job's id and task, as text or as JSON."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from coord.checks import text
from coord.flows.running import Run
from coord.session.owner import running_job
from coord.session.wording import printable

log = logging.getLogger("coord.worker")


def about(run: Run) -> dict[str, Any]:
    """The `extra` for a line about a job that is written outside it."""
    return {"coord_job": (text(run.ref[1:]), text(run.task_name))}


def _job_of(record: logging.LogRecord) -> tuple[str | None, str | None]:
    run = running_job.get()
    extra = about(run) if isinstance(run, Run) else {}
    return getattr(record, "coord_job", None) or extra.get("coord_job", (None, None))  # type: ignore[no-any-return]


def _name_job(record: logging.LogRecord) -> bool:
    record.job_id, record.job_task = _job_of(record)
    return True


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Further lines are indented, so that no text can pass for a line of its own."""
        job_id, task = _job_of(record)
        job = f" [{task} {job_id}]" if job_id else ""
        entry = f"{self.formatTime(record)} {record.levelname} {record.name}[{record.process}]{job}: "
        return "\n  ".join(map(printable, (entry + super().format(record)).split("\n")))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        job_id, task = _job_of(record)
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            "job_id": job_id,
            "task": task,
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


def configure(log_format: str, level: str) -> None:
    """The user's own handlers can use `%(job_id)s` and `%(job_task)s`."""
    make = logging.getLogRecordFactory()

    def make_with_job(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        _name_job(record)
        return record

    logging.setLogRecordFactory(make_with_job)
    log.addFilter(_name_job)  # `extra` is applied after the factory has run
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    logging.basicConfig(level=level, handlers=[handler])
    logging.captureWarnings(True)
