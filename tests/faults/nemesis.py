"""The faults. Each takes a `Run`, does its harm, and returns the clients that it touched, or None for all.

The run heals the topology afterwards. Sleeps here are the lengths of faults.
"""

import os
import signal
import time

from tests.support.proxy import heartbeat, inbox, named


def _linger(run):
    """For less than a lease or for more."""
    time.sleep(run.lease * run.random.choice([0.1, 0.3, 1.2]))


def _stop(run, pid):
    os.kill(pid, signal.SIGSTOP)
    time.sleep(run.lease * 1.2)
    os.kill(pid, signal.SIGCONT)


def kill_client(run):
    run.replace_client(run.victim())
    return []


def stop_client(run):
    _stop(run, run.clients[who := run.victim()].pid)
    return [who]


def kill_worker(run):
    run.replace_worker(run.random.randrange(len(run.workers)))
    return []


def stop_worker(run):
    _stop(run, run.worker_process())
    return []


def reset(run):
    run.topology.primary().proxy.reset(run.random.choice([named("coord"), heartbeat, inbox]))


def black_hole(run):
    who = run.random.choice([run.victim(), "worker"])
    run.topology.primary().proxy.black_hole(named(who))
    _linger(run)
    return [who]


def _some_reply(run):
    return run.random.choice([b"acquire", b"release", b"enqueue", b"claim", b"report", b"settle", b"beat", b"granted"])


def drop_reply(run):
    run.topology.primary().proxy.drop_reply(_some_reply(run), named("coord")).wait()


def delay_reply(run):
    run.topology.primary().proxy.delay_reply(_some_reply(run), named("coord")).wait()
    _linger(run)


def _restart(run, keeping):
    """Half of the time, the holder of a lock does not see it happen."""
    if run.random.random() < 0.5:
        run.topology.node.proxy.black_hole(named(run.camper()))
    run.topology.restart(keeping)
    _linger(run)


def restart_with_log(run):
    _restart(run, "log")


def restart_from_snapshot(run):
    run.topology.take_snapshot()
    time.sleep(0.3)
    _restart(run, "snapshot")


def restart_empty(run):
    _restart(run, "nothing")


def _delete(run, *names):
    """Half of the time, the holder of a lock does not see it happen. From now on a call may raise `EngineError`."""
    primary, keys = run.topology.primary(), run._space.keys.all
    (run.folder / "damaged").touch()
    if run.random.random() < 0.5:
        primary.proxy.black_hole(named(run.camper()))
    primary.admin.delete(*[key for key in keys if key.decode().endswith(names)])
    _linger(run)


def delete_a_list(run):
    _delete(run, run.random.choice(["index", "backlog", "ended"]))


def delete_state(run):
    _delete(run, "state")


def delete_jobs(run):
    _delete(run, "jobs")


def delete_all(run):
    _delete(run, "")


def stop_replica(run):
    primary = run.topology.primary()
    run.random.choice([node for node in run.topology.shard if node is not primary]).freeze()
    _linger(run)


def restart_replica(run):
    replica = run.topology.replica()
    replica.kill()
    _linger(run)
    replica.start()


def _await_promotion(run, old):
    """Cluster passes over its most advanced replica if that has just lost an election, and loses its writes."""
    time.sleep(0.2)  # of the second or more that a failover takes; the replicas apply what has reached them
    offsets = {node: node.admin.info()["master_repl_offset"] for node in run.topology.shard if node is not old}
    run.lost_writes = offsets[run.topology.promoted(old)] < max(offsets.values())


def fail_over(run):
    """The replicas miss the primary's last moments."""
    primary = run.topology.primary()
    primary.proxy.black_hole(named("replica"))
    time.sleep(0.1)
    primary.kill()
    _await_promotion(run, primary)


def cut_off_primary(run):
    primary = run.topology.primary()
    run.topology.cut_off(primary, with_it=run.camper())
    _await_promotion(run, primary)
    time.sleep(run.lease)


def migrate_slot(run):
    run.topology.migrate(step_time=0.05)


def fail_over_to_sole_replica(run):
    """Jobs are acknowledged while the replica is away, so some may be lost."""
    fail_over(run)


def cut_off_from_sole_replica(run):
    cut_off_primary(run)


FORGETTING = {restart_from_snapshot, restart_empty, fail_over_to_sole_replica, cut_off_from_sole_replica}
FORGETTING |= {delete_state, delete_jobs, delete_all}
OF_A_PAIR = [stop_replica, restart_replica, fail_over_to_sole_replica, cut_off_from_sole_replica]
ANYWHERE = [kill_client, stop_client, kill_worker, stop_worker, reset, black_hole, drop_reply, delay_reply]
