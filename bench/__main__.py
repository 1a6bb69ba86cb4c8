"""python -m bench [SUITE|WORKLOAD...] [--runs N] [--only coord] [--scale F] [--record]"""

import argparse
import compileall
import dataclasses
import resource
import signal
import sys
import traceback
from pathlib import Path

import coord
from bench import processes, queues, record, report, suites
from bench.harness import Bench, clock
from coord.localserver import LocalServer

LOCKS = {
    "redis-py": "redis",
    "python-redis-lock": "redis_lock",
    "py-redis-semaphore": "redis_semaphore",
    "redis-fifo-lock": "redis_fifo_lock",
}
MODULES = LOCKS | {name.split()[0]: queues.module(name) for name in ("coord", *queues.PEERS)}


def parse() -> argparse.Namespace:
    listing = "\n".join(f"{suite}: {' '.join(workloads)}" for suite, workloads in suites.SUITES.items())
    parser = argparse.ArgumentParser(
        "python -m bench", epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="SUITE|WORKLOAD", help="all of them by default")
    parser.add_argument("--runs", type=int, default=5, help="for each figure (5)")
    parser.add_argument("--only", action="append", choices=MODULES, help="leave out the other peers; may be repeated")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies durations and sizes (1)")
    parser.add_argument("--record", action="store_true", help="update bench/results.json and docs/performance.*")
    options = parser.parse_args()
    if options.runs < 1 or not 0 < options.scale <= 100:
        parser.error("--runs must be at least 1, and --scale above 0 and at most 100")
    try:
        options.names = suites.select(options.names)
    except ValueError as error:
        parser.error(str(error))
    if options.record and options.only:
        parser.error("--record needs every peer, so it cannot go with --only")
    return options


def run(bench: Bench, name: str, keep: bool) -> None:
    """Where no peer ran, a row is shown beside the peers' recorded figures."""
    recorded = {row.title: row.rivals for row in record.rows(record.load(), [name])} if bench.only else {}
    start, rows = clock(), []
    bench.flush()
    for row in suites.WORKLOADS[name](bench):
        rows.append(row)
        if not row.rivals and recorded.get(row.title):
            row = dataclasses.replace(row, rivals=recorded[row.title], note="the peers' figures are recorded ones")
        print(report.line(row), flush=True)
    print(f"-- {name} took {clock() - start:.1f} s", flush=True)
    if keep:
        record.merge(name, rows, bench)


def main() -> int:
    options, failed = parse(), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # Redis needs 3,000 connections for the idle clients
    resource.setrlimit(resource.RLIMIT_NOFILE, (16384 if hard == resource.RLIM_INFINITY else min(hard, 16384), hard))
    compileall.compile_dir(Path(coord.__file__).parent, quiet=1)  # as installing does for the peers
    peers = [MODULES[name] for name in options.only or MODULES]
    processes.context.set_forkserver_preload(["bench.suites", "coord.transport.link", *peers])
    with LocalServer() as server:
        bench = Bench(server, options.runs, options.scale, options.only)
        for name in options.names:
            try:
                run(bench, name, options.record)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if options.record:
        record.publish()
    if failed:
        print(f"failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
