"""Scenario 1: three runs append to one file, without a limiter and with one; as processes, and then as jobs."""

import subprocess
from itertools import groupby

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from coord.demo.programs import chain, steps
from coord.demo.record import Check
from coord.demo.stage import Stage
from coord.demo.timeline import COLOURS
from coord.localserver import LocalServer

TITLE = "A named limiter in a chain of steps"
RUNS, LINES = "ABC", ("start", "1", "2", "3", "end")
STYLES = {"no-limiter": "No limiter", "whole-run": "Limiter for the run", "each-loop": "Limiter for each loop"}
AS_JOBS = {f"{style} as jobs": style for style in ("whole-run", "each-loop")}
SERVERS = dict.fromkeys("XYZ", 1)
ORDERS = {"whole-run": "A1 A2 B1 B2 C1 C2", "each-loop": "A1 B1 C1 A2 B2 C2"}

type Record = dict[str, list[str]]  # the file's lines, by style


def _play(stage: Stage, style: str) -> list[str]:
    """Loops go on only once every run has gone as far as it can, so nothing but the limiter orders them."""
    runs: list[subprocess.Popen[bytes]] = []
    cued: set[str] = set()

    def paused() -> set[str]:
        return {line.split()[0] for line in stage.lines(chain.OUTPUT)} - cued

    def settled() -> bool:
        still = len(paused()) + sum(run.poll() == 0 for run in runs)
        writer = stage.client.snapshot().resource("writer")
        return still + (writer.waiting if writer else 0) == len(runs)

    for name in RUNS:
        runs.append(stage.start(name, chain.__name__, name, style))
        stage.until(settled, f"run {name} to start")
    while loops := paused():
        cued |= loops
        stage.cue(*sorted(loops))
        stage.until(settled, "the next loop to start")
    return stage.lines(chain.OUTPUT)


def _play_as_jobs(stage: Stage, style: str) -> list[str]:
    """No server takes a job from the end of the first step until the one that ran it has been killed."""
    stage.start_servers(steps, SERVERS)
    runs = steps.start(stage.client, style, RUNS)
    stage.until(lambda: stage.lines(chain.OUTPUT), "the first step to start")
    for name in SERVERS:
        stage.client.set_server(name, max_jobs=0)
    stage.cue("all")
    stage.until(lambda: runs[0].info().tree, "the first step to end")
    stage.kill(runs[0].info().server or "")
    for name in SERVERS:
        stage.client.set_server(name, max_jobs=None)
    stage.until(lambda: all(run.status() == "done" for run in runs), "the runs to end")
    return stage.lines(chain.OUTPUT)


def play(server: LocalServer) -> Record:
    files = {}
    for style in STYLES:
        with Stage(server) as stage:
            files[style] = _play(stage, style)
    for name, style in AS_JOBS.items():
        with Stage(server) as stage:
            files[name] = _play_as_jobs(stage, style)
    return files


def _whole(order: str) -> list[str]:
    return [f"{loop} {line}" for loop in order.split() for line in LINES]


def check(files: Record) -> list[Check]:
    free = files["no-limiter"]
    complete = sorted(free, key=lambda line: line[0]) == _whole(ORDERS["whole-run"])
    stretches = len(list(groupby(free, key=lambda line: line.split()[0])))
    return [
        Check("No limiter: the runs' lines are interleaved", complete and stretches > 2 * len(RUNS)),
        *(
            Check(f"{STYLES[style]}: whole loops, {order}", files[style] == _whole(order))
            for style, order in ORDERS.items()
        ),
        *(
            Check(f"{STYLES[style]}, as jobs with a worker killed: the same", files[name] == _whole(ORDERS[style]))
            for name, style in AS_JOBS.items()
        ),
    ]


def show(files: Record) -> RenderableType:
    as_jobs = {name: STYLES[style] for name, style in AS_JOBS.items()}
    return Group(
        _table(files, STYLES, "Runs A, B and C each append two loops to one file."),
        "",
        _table(files, as_jobs, "The same as chains of jobs on three workers. The one that ran A1 is then killed."),
    )


def _table(files: Record, headings: dict[str, str], caption: str) -> Table:
    """Each run has its own column and colour, so an unbroken loop is a solid block."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, caption=caption)
    for heading in headings.values():
        table.add_column(heading, no_wrap=True)
    table.add_row(*(Text("\n").join(map(_line, files[name])) for name in headings))
    return table


def _line(line: str) -> Text:
    run = max(RUNS.find(line[0]), 0)
    return Text(" " * 7 * run + line, COLOURS[run])
