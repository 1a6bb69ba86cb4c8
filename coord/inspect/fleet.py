"""The shared state of a namespace, as metrics."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.registry import Collector

import coord
from coord.checks import text
from coord.flows import snapshot
from coord.flows.snapshot import QueueInfo, ServerInfo
from coord.inspect.ages import Ages
from coord.inspect.labels import MOST, Labels
from coord.metrics import NAMESPACE, OTHER, Family
from coord.resources import KINDS
from coord.session.steps import Flow, Op, ask

log = logging.getLogger("coord.monitor")

# The name after `coord_`: its meaning, then its labels. All are gauges.
GAUGES = {
    "up": ("Whether the monitor could read Redis.",),
    "clients": ("Clients with a lease, the monitor's included.",),
    "recovering": ("Whether grants are paused after a restart or a failover.",),
    "recovery_absent_clients": ("Clients that the pause still waits for.",),
    "recovery_start_timestamp_seconds": ("When the latest pause began.",),
    "holds": ("Holds and reservations.", "kind"),
    "waiters": ("Clients and jobs in line.", "kind"),
    "oldest_hold_seconds": ("Age of the oldest hold.", "kind"),
    "oldest_waiter_seconds": ("Age of the oldest waiter.", "kind"),
    "resource_used": ("Units of a semaphore or a rate in use.", "kind", "name"),
    "resource_limit": ("Its limit: the override, or what the last request stated.", "kind", "name"),
    "resource_waiters": ("Clients and jobs in its line, or set aside.", "kind", "name"),
    "resource_oldest_hold_seconds": ("Age of its oldest hold.", "kind", "name"),
    "resource_oldest_waiter_seconds": ("Age of its oldest waiter.", "kind", "name"),
    "queue_jobs": ("Jobs that are running, waiting, scheduled or failed.", "queue", "status"),
    "queue_limit": ("The queue's maximum, if it has one.", "queue"),
    "queue_paused": ("Whether the queue is paused.", "queue"),
    "queue_oldest_waiting_seconds": ("How long its oldest waiting job has been due.", "queue"),
    "queue_oldest_running_seconds": ("How long its oldest running job has run.", "queue"),
    "queue_unserved_tasks": ("Tasks with a job that is due and that no connected worker may run.", "queue"),
    "server_running_jobs": ("Jobs that the server runs.", "server"),
    "server_limit": ("The server's maximum in force.", "server"),
    "server_workers": ("Its connected worker processes.", "server"),
    "cron_overdue_seconds": ("How long the schedule's tick has been due without a worker acting on it.", "task"),
}


class Reading:
    def __init__(self) -> None:
        self.values: defaultdict[str, dict[tuple[str, ...], float]] = defaultdict(dict)

    def put(self, gauge: str, value: float, *labels: str) -> None:
        """Names that share a label add up, except that of ages the highest counts."""
        known = self.values[gauge].get(labels, 0)
        self.values[gauge][labels] = max(known, value) if gauge.endswith("_seconds") else known + value

    def metrics(self, namespace: str) -> Iterator[Metric]:
        for gauge, series in self.values.items():
            family = Family("gauge", f"coord_{gauge}", *GAUGES[gauge])
            for labels, value in series.items():
                family.add(value, *labels)
            yield family.metric(**{NAMESPACE: namespace})


class Fleet(Collector):
    def __init__(self, client: coord.Client) -> None:
        self._client, self._mutex, self._ages = client, threading.Lock(), Ages()
        self._queues, self._servers, self._resources, self._tasks = Labels(), Labels(), Labels(), Labels()

    def collect(self) -> Iterator[Metric]:
        """Without Redis there is only `coord_up`: an old value would pass for a new one."""
        reading = Reading()
        try:
            with self._mutex:
                self._client._driver.run(self._read(reading))
            reading.put("up", 1)
        except coord.Error as error:
            log.warning("%s", error)
            reading = Reading()
            reading.put("up", 0)
        return reading.metrics(self._client.namespace)

    def _read(self, reading: Reading) -> Flow[None]:
        ages = yield from self._ages.read()
        servers = yield from snapshot.read_servers()
        self._put_servers(reading, servers)
        self._put_queues(reading, (yield from snapshot.read_queues()), servers, ages)
        yield from self._put_resources(reading, ages)
        yield from self._put_cron(reading)
        paused, began, absent, clients, holds, waiters = yield from ask(Op(b"measure", b"totals"))
        reading.put("clients", clients)
        reading.put("recovering", paused)
        reading.put("recovery_absent_clients", absent)
        reading.put("recovery_start_timestamp_seconds", began / 1e6)
        for counted, oldest, sort, counts in (("holds", "hold", b"H", holds), ("waiters", "waiter", b"L", waiters)):
            for letter, count in zip((b"l", b"s", b"r"), counts, strict=False):  # a rate is never held
                age = max((age for subject, age in ages.items() if subject.startswith(sort + letter)), default=0)
                reading.put(counted, count, KINDS[letter])
                reading.put(f"oldest_{oldest}_seconds", age, KINDS[letter])

    def _put_servers(self, reading: Reading, servers: tuple[ServerInfo, ...]) -> None:
        self._servers.update(server.name for server in servers)
        idle = {name: ServerInfo(name, None, None, 0, ()) for name in self._servers.seen}
        for name, server in (idle | {server.name: server for server in servers}).items():
            label = name if name in idle else OTHER
            reading.put("server_running_jobs", server.running, label)
            reading.put("server_workers", sum(worker.connected for worker in server.workers), label)
            if server.max_jobs is not None:
                reading.put("server_limit", server.max_jobs, label)

    def _put_queues(
        self, reading: Reading, queues: tuple[QueueInfo, ...], servers: tuple[ServerInfo, ...], ages: dict[bytes, float]
    ) -> None:
        self._queues.update((q.name for q in queues if q.maximum or q.servers or q.paused), (q.name for q in queues))
        idle = {name: QueueInfo(name, 0, False, (), 0, 0, 0, 0) for name in self._queues.seen}
        known = idle | {queue.name: queue for queue in queues}
        waiting, unserved = defaultdict[str, float](float), Counter[str]()
        for subject, age in ages.items():
            if subject.startswith(b"W"):
                name, task = map(text, subject[1:].split(b"\xfd"))
                waiting[name] = max(waiting[name], age)
                unserved[name] += name in known and not any(server.serving(known[name], task) for server in servers)
        for name, queue in known.items():
            label = name if name in idle else OTHER
            for status in ("running", "waiting", "scheduled", "failed"):
                reading.put("queue_jobs", getattr(queue, status), label, status)
            reading.put("queue_oldest_waiting_seconds", waiting[name], label)
            reading.put("queue_oldest_running_seconds", ages.get(b"R" + _stored(name), 0), label)
            reading.put("queue_unserved_tasks", unserved[name], label)
            reading.put("queue_paused", queue.paused and name in idle, label)
            if queue.maximum and name in idle:
                reading.put("queue_limit", queue.maximum, label)

    def _put_resources(self, reading: Reading, ages: dict[bytes, float]) -> Flow[None]:
        """Semaphores and rates. Those without a label still count in the totals by kind."""
        listed = {}
        for source in (b"m", b"hs", b"g"):
            listed[source], _ = yield from ask(Op(b"inspect", b"names", source, b"", MOST))
        in_line = [subject[1:] for subject in ages if subject.startswith((b"Ls", b"Lr"))]
        self._resources.update(map(text, listed[b"m"] + in_line), map(text, listed[b"g"] + listed[b"hs"]))
        names = [_stored(name) for name in self._resources.seen]
        infos = yield from snapshot.read_resources(self._client._driver.session, names, 0)
        self._resources.update(text(name) for name, info in zip(names, infos, strict=True) if info.used)
        for name, info in zip(names, infos, strict=True):
            labels = info.kind, info.name
            reading.put("resource_used", info.used, *labels)
            reading.put("resource_waiters", info.waiting + info.set_aside, *labels)
            reading.put("resource_oldest_waiter_seconds", ages.get(b"L" + name, 0), *labels)
            if info.kind == "semaphore":
                reading.put("resource_oldest_hold_seconds", ages.get(b"H" + name, 0), *labels)
            if info.limit is not None:
                reading.put("resource_limit", info.limit, *labels)

    def _put_cron(self, reading: Reading) -> Flow[None]:
        now, schedules = yield from ask(Op(b"cron", b"list"))
        ticks = {text(task): tick for task, _, _, _, tick, _ in schedules}
        self._tasks.update(ticks)
        for task, tick in ticks.items():
            reading.put("cron_overdue_seconds", max(now - tick, 0) / 1e6, task if task in self._tasks.seen else OTHER)


def _stored(name: str) -> bytes:
    return name.encode("utf-8", "surrogatepass")
