import shlex

from tests.support.waiting import until


def start_worker(space, *arguments):
    space.keep("jobs", "backlog", "settings", "cron")
    worker = space.worker("tests.cli.tasks", "--drain-timeout", "0", *arguments)
    until(lambda: any(w.connected for server in space.observer.snapshot().servers for w in server.workers))
    return worker


def reaches(job, status):
    until(lambda: job.status() == status, f"{job} to be {status}")
    return job


def apply_fix(cli, explanation):
    cli(*shlex.split(explanation.fix)[1:])
