"""Measures coord beside its peers. With no arguments, it also writes docs/performance.md and its chart."""

import argparse
import signal
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from bench import record, report
from bench.results import Row
from bench.rows import ROWS
from bench.session import Session
from bench.settings import SETTINGS

FULL, AGAINST = 11 * 60, 3.6 * 60  # the seconds after which no run is repeated


def parse() -> tuple[argparse.Namespace, list[tuple[Row, str]]]:
    libraries = sorted({peer.split()[0] for row in ROWS for peer in row.peers})
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {row.name:26}{row.title}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a name, or a pattern such as 'body-*'")
    parser.add_argument("--setting", action="append", choices=SETTINGS, help="may be repeated")
    rivals = parser.add_mutually_exclusive_group()
    rivals.add_argument("--peer", action="append", choices=["none", *libraries], help="may be repeated")
    rivals.add_argument("--against", type=Path, metavar="PATH", help="another checkout, instead of the peers")
    parser.add_argument("--runs", type=int, default=5, help="the most for a figure (5)")
    parser.add_argument("--scale", type=float, help="multiplies durations and sizes (1, or 0.5 with --against)")
    options = parser.parse_args()
    if options.scale is None:
        options.scale = 0.5 if options.against else 1
    if options.runs < 1 or not 0 < options.scale <= 10:
        parser.error("--runs must be at least 1, and --scale above 0 and at most 10")
    if options.against and not (options.against / "coord/__init__.py").is_file():
        parser.error(f"{options.against} is not a checkout of coord")
    for pattern in options.rows:
        if not any(fnmatchcase(row.name, pattern) for row in ROWS):
            parser.error(f"no row is called {pattern!r}; --help lists them")
    rows = [row for row in ROWS if any(fnmatchcase(row.name, pattern) for pattern in options.rows or "*")]
    chosen = [setting for setting in SETTINGS if setting in (options.setting or SETTINGS)]
    if not (cases := [(row, setting) for setting in chosen for row in rows if setting in row.settings]):
        parser.error("none of those rows runs in those settings")
    return options, cases


def main() -> int:
    options, cases = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Session(options.scale, options.peer, options.against and options.against.resolve()) as session:
        cases = [(row, setting) for row, setting in cases if session.supports(row)]
        session.run(cases, options.runs, AGAINST if options.against else FULL)
        results = session.results
        outcomes = [results.outcome(*case) for case in cases]
        if options.against:
            print(report.comparison(results, outcomes))
        else:
            print("\n\n".join(f"{name}\n\n{text}" for name, text in report.tables(results, outcomes).items() if text))
        if not sys.argv[1:]:
            record.publish(session, outcomes)
    if results.failures:
        print(f"\nThese failed:\n{report.failures(results)}", file=sys.stderr)
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
