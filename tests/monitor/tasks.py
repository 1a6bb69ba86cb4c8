import os
import time
from pathlib import Path

import coord


def gate(name):
    path, deadline = Path(os.environ["TEST_FOLDER"], name), time.monotonic() + 100
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.02)


@coord.task
def pid():
    return os.getpid()


@coord.task
def fail(secret):
    raise ValueError(f"cannot charge {secret}")


@coord.task(keep_failed=600)
def fail_briefly():
    raise KeyError("gone")


@coord.task
def echo(value):
    return value


@coord.task(retries=1, backoff=lambda _: 3600)
def fail_and_retry(secret):
    raise ValueError(f"cannot charge {secret}")


@coord.task
def block(secret=None):
    gate("open")


@coord.task(lock="customer:{customer}")
def keyed(customer):
    gate("open")


@coord.task
def stubborn():
    Path(os.environ["TEST_FOLDER"], "started").touch()
    gate("open")


@coord.task(needs=[coord.Lock("config", shared=True)])
def reader():
    gate("open")


@coord.task(needs=[coord.Semaphore("pool", 10, weight=2)])
def pooled():
    gate("open")


@coord.task(needs=[coord.Rate("api", 6, per=600)])
def rated():
    gate("open")
