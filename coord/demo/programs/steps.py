"""The runs of `chain.py` again, with each loop as a job that any worker may take.

coord worker coord.demo.programs.steps
python -m coord.demo.programs.steps each-loop
"""

import sys

import coord
from coord.demo.programs.chain import loop

WRITER = coord.Semaphore("writer", limit=1)


@coord.task(needs=[WRITER])
def whole_run(name: str) -> coord.Call[None]:
    loop(f"{name}1")
    return second_loop.call(name)  # the limiter stays held until that has ended


@coord.task(needs=[WRITER])
def each_loop(name: str) -> coord.Group[None]:
    loop(f"{name}1")
    return coord.Group([], then=second_loop.call(name), release=True)  # at the back of the line


@coord.task(needs=[WRITER])
def second_loop(name: str) -> None:
    loop(f"{name}2")


def start(client: coord.Client, style: str, names: str) -> list[coord.Job[None]]:
    return [client.enqueue(whole_run.call(name) if style == "whole-run" else each_loop.call(name)) for name in names]


if __name__ == "__main__":
    with coord.Client() as own_client:
        for job in start(own_client, sys.argv[1], "ABC"):
            job.result()
