"""Log lines that carry the job's id and task, as text or as JSON."""

import json
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from coord.checks import text
from coord.flows.running import Run
from coord.session.owner import running_job
from coord.session.wording import printable


class _Log(logging.LoggerAdapter[logging.Logger]):
    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        """A user's handler that raises must not keep a job from being reported."""
        with suppress(Exception, SystemExit):
            super().log(level, msg, *args, stacklevel=2, **kwargs)


log = _Log(logging.getLogger("coord.worker"), merge_extra=True)


def about(run: Run) -> dict[str, Any]:
    """The `extra` for a line about a job that is written outside it."""
    return {"coord_job": (text(run.delivery.id[1:]), text(run.delivery.task))}


def _job_of(record: logging.LogRecord) -> tuple[str | None, str | None]:
    run = running_job.get()
    current = about(run)["coord_job"] if isinstance(run, Run) else (None, None)
    return getattr(record, "coord_job", current)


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


def keep_enabled() -> None:
    """By default `dictConfig`, which Django calls with its `LOGGING`, disables every logger that exists already."""
    for name in ("coord", "coord.worker"):
        logging.getLogger(name).disabled = False


def configure(log_format: str, level: str) -> None:
    """The user's own handlers can use `%(job_id)s` and `%(job_task)s`."""
    make = logging.Logger.makeRecord

    def make_with_job(*args: Any, **kwargs: Any) -> logging.LogRecord:
        """Not a record factory: that runs before `extra` is applied, which may not replace what it has set."""
        record = make(*args, **kwargs)
        job_id, task = record.coord_job = _job_of(record)
        vars(record).setdefault("job_id", job_id)
        vars(record).setdefault("job_task", task)
        return record

    logging.Logger.makeRecord = make_with_job  # type: ignore[method-assign]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    logging.basicConfig(level=level, handlers=[handler])
    logging.captureWarnings(True)
