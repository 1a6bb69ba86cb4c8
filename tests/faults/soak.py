"""The long run of the model and the fault harness: `make soak`, or `python -m tests.faults.soak --help`."""

import itertools
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

import click

from coord.localserver import LocalServer
from tests.faults import checker, nemesis
from tests.faults.harness import Run
from tests.faults.history import Fault
from tests.model.histories import KINDS
from tests.model.machine import explore
from tests.support.topology import Cluster, ClusterPairs, MovingAddress, Sentinel, SentinelPair, Single

# A topology, a lease, and the faults of one round. A job may be lost only where a fault loses writes.
ROUNDS = {
    "single": (Single, 0.75, 4 * [*nemesis.ANYWHERE, nemesis.restart_with_log]),
    "forgetful": (Single, 1.0, [*nemesis.ANYWHERE, *6 * [nemesis.restart_from_snapshot, nemesis.restart_empty]]),
    "lost-lists": (Single, 1.0, [*nemesis.ANYWHERE, *12 * [nemesis.delete_a_list]]),
    "lost-records": (Single, 1.0, 4 * [nemesis.delete_state, nemesis.delete_jobs, nemesis.delete_all]),
    "sentinel": (
        Sentinel,
        1.0,
        [*2 * [*nemesis.ANYWHERE, nemesis.stop_replica], nemesis.fail_over, nemesis.cut_off_primary],
    ),
    "cluster": (
        Cluster,
        1.0,
        [*2 * [*nemesis.ANYWHERE, nemesis.migrate_slot], nemesis.stop_replica, nemesis.fail_over],
    ),
    "sentinel-pair": (SentinelPair, 2.0, 2 * nemesis.OF_A_PAIR),
    "cluster-pairs": (ClusterPairs, 2.0, 2 * nemesis.OF_A_PAIR),
    "moving-address": (MovingAddress, 2.0, 2 * nemesis.OF_A_PAIR),
    # Leases that outlast a failover, so that holds are carried over to the new primary.
    "sentinel-long": (Sentinel, 5.0, [nemesis.fail_over, nemesis.cut_off_primary, nemesis.fail_over]),
    "cluster-long": (Cluster, 6.0, [nemesis.fail_over, nemesis.migrate_slot, nemesis.fail_over]),
}


def play(name, seed, folder):
    kind, lease, faults = ROUNDS[name]
    with kind(folder) as topology:
        return Run(topology, folder, seed, lease).play(Random(seed).sample(faults, len(faults)))


def run_the_model(histories, seed):
    """A history that breaks a promise is shrunk, and raised with its steps."""
    with LocalServer() as server, server.connect() as redis:
        for kind in KINDS:
            explore(kind, redis, histories, start=seed, shrink=True)
            click.echo(f"model, seed {seed}: {histories:,} histories of {kind.__name__}, no violation")


def listed(counts):
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in sorted(counts.items()))


@click.command()
@click.option("--seed", default=1, show_default=True, help="Fixes the faults and the requests, but not their timing.")
@click.option("--operations", default=1_000_000, show_default=True, help="Go on until there have been this many.")
@click.option("--faults", default=200, show_default=True, help="Go on until there have been this many.")
@click.option("--histories", default=500, show_default=True, help="Run this many of each of the model's kinds.")
@click.option("--only", multiple=True, type=click.Choice(["model", *ROUNDS]), help="Play only these rounds.")
def main(seed, operations, faults, histories, only):
    """Runs the model, then plays rounds on each topology in turn, and stops at the first that breaks a promise."""
    if not only or "model" in only:
        run_the_model(histories, seed)
    names = [name for name in only or ROUNDS if name != "model"]
    if not names:
        return
    started, done, injected = time.monotonic(), Counter(), Counter()
    for number, name in enumerate(itertools.cycle(names)):
        if number >= len(names) and done.total() >= operations and injected.total() >= faults:
            break
        folder = Path(tempfile.mkdtemp(prefix="coord-soak-"))
        history = play(name, seed + number, folder)
        found, counts = checker.violations(history), history.counts()
        done += counts
        injected.update(fault.name for fault in history.of[Fault])
        click.echo(
            f"{time.monotonic() - started:4.0f} s  {name}, seed {seed + number}: "
            f"{counts.total():,} operations, {len(history.of[Fault])} faults, {len(found)} violations"
        )
        if found:
            raise click.ClickException("\n".join([*found[:10], f"the history and the logs are in {folder}"]))
        shutil.rmtree(folder)
    click.echo(f"{done.total():,} operations: {listed(done)}")
    click.echo(f"{injected.total():,} faults: {listed(injected)}")
    click.echo(f"no violation in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
