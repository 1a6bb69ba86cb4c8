"""Writes a full run into the manual."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from bench import report
from bench.host import ROOT
from bench.results import Outcome
from bench.rows import PACKAGES
from bench.session import Session
lazy from bench import chart

PAGE = ROOT / "docs/performance.md"


def _setup(session: Session) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    with next(iter(session.places.values())).admin() as admin:
        server = admin.info("server")
    store = f"Valkey {server['valkey_version']}" if "valkey_version" in server else f"Redis {server['redis_version']}"
    ran = {contender.split()[0] for (_, _, contender), samples in session.results.samples.items() if samples}
    peers = sorted(ran - {"coord", "floor"})
    versions = ", ".join(f"{peer} {session.hosts[peer].call(version, PACKAGES.get(peer, peer))}" for peer in peers)
    return (
        f"{model[1] if model else platform.machine()}, {os.process_cpu_count()} cores, Linux; {store}; "
        f"Python {platform.python_version()}; {versions}."
    )


def publish(session: Session, outcomes: list[Outcome], page: Path = PAGE) -> None:
    image, setup = page.with_suffix(".png"), _setup(session)
    if failed := report.failures(session.results):
        setup += f"\n\nThese runs failed, and are left out:\n\n{failed}"
    blocks = report.tables(session.results, outcomes)
    blocks |= {"setup": setup, "chart": f"![coord's speed as a multiple of the fastest peer's]({image.name})"}
    page.write_text(report.splice(page.read_text(), blocks))
    chart.draw(outcomes, image)
