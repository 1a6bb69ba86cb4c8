"""The shared state of a namespace, as metrics."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.registry import Collector

import coord
from coord.checks import text
from coord.flows import repair, snapshot
from coord.flows.snapshot import QueueInfo, ServerInfo
from coord.inspect import demand
from coord.inspect.ages import Aged, Ages
from coord.inspect.labels import MOST, Labels
from coord.metrics import NAMESPACE, OTHER, Family
from coord.protocol import queries
from coord.session.steps import Flow, Op, ask

log = logging.getLogger("coord.monitor")

PERIODS = 5  # of one rate

# The name after `coord_`: its meaning, then its labels. All but `repairs` are gauges.
GAUGES = {
    "up": ("Whether the monitor could read Redis.",),
    "clients": ("Clients with a lease, the monitor's included.",),
    "recovering": ("Whether grants are paused after a restart or a failover.",),
    "recovery_absent_clients": ("Clients that the pause still waits for.",),
    "recovery_start_timestamp_seconds": ("When the latest pause began.",),
    "repairs": ("Times that the namespace was rebuilt or wiped.",),
    "holds": ("Holds that have been granted.", "kind"),
    "reservations": ("Kept for those that wait for something else.", "kind"),
    "waiters": ("Clients and jobs in line.", "kind"),
    "oldest_hold_seconds": ("Age of the oldest hold.", "kind"),
    "oldest_waiter_seconds": ("Age of the oldest waiter.", "kind"),
    "resource_used": ("Units of a semaphore or a rate in use.", "kind", "name"),
    "resource_limit": ("Its limit: the override, or what the last request stated.", "kind", "name"),
    "resource_waiters": ("Clients and jobs in its line, or set aside.", "kind", "name"),
    "resource_oldest_hold_seconds": ("Age of its oldest hold.", "kind", "name"),
    "resource_oldest_waiter_seconds": ("Age of its oldest waiter.", "kind", "name"),
    "rate_used": ("Units in use in one period of a rate.", "name", "per"),
    "rate_limit": ("That period's limit.", "name", "per"),
    "rate_debt": ("Units by which that period is over its limit.", "name", "per"),
    "rate_paused_seconds": ("For how much longer a rate is paused.", "name"),
    "queue_jobs": ("Jobs that are running, waiting, scheduled or failed.", "queue", "status"),
    "queue_parents": ("Jobs that wait for their trees.", "queue"),
    "queue_startable_jobs": ("Waiting jobs that would start now if there were slots for them.", "queue"),
    "queue_oldest_startable_seconds": ("How long the oldest of those has been due.", "queue"),
    "queue_limit": ("The queue's maximum, if it has one.", "queue"),
    "queue_paused": ("Whether the queue is paused.", "queue"),
    "queue_oldest_waiting_seconds": ("How long its oldest waiting job has been due.", "queue"),
    "queue_oldest_running_seconds": ("How long its oldest running job has run.", "queue"),
    "queue_unserved_tasks": ("Tasks with a job that is due and that no connected worker may run.", "queue"),
    "tenants": ("Tenants with jobs or settings.",),
    "tenants_running": ("Tenants with a running job.",),
    "tenant_jobs": ("Running and waiting jobs of one of the busiest tenants.", "tenant", "status"),
    "tenant_limit": ("Its maximum, if it has one.", "tenant"),
    "tenant_paused": ("Whether it is paused.", "tenant"),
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
            family = Family("counter" if gauge == "repairs" else "gauge", f"coord_{gauge}", *GAUGES[gauge])
            for labels, value in series.items():
                family.add(value, *labels)
            yield family.metric(**{NAMESPACE: namespace})


class Fleet(Collector):
    def __init__(self, client: coord.Client) -> None:
        self._client, self._mutex, self._ages = client, threading.Lock(), Ages()
        self._queues, self._servers, self._resources, self._tasks = Labels(), Labels(), Labels(), Labels()
        self._tenants = Labels()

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
        summary = yield from ask(Op(*queries.summary()))
        reading.put("clients", summary.clients)
        reading.put("recovering", summary.paused)
        reading.put("recovery_absent_clients", summary.absent)
        reading.put("recovery_start_timestamp_seconds", summary.epoch / 1e6)
        reading.put("repairs", (yield from repair.history()).count)
        reading.put("tenants", summary.tenants)
        reading.put("tenants_running", summary.busy_tenants)
        ages = yield from self._ages.read()
        servers, queues = (yield from snapshot.read_servers()), (yield from snapshot.read_queues())
        self._put_servers(reading, servers)
        demands = {} if summary.paused else (yield from demand.read(queues, servers))
        self._put_queues(reading, queues, servers, ages, demands)
        yield from self._put_kinds(reading, ages)
        yield from self._put_resources(reading, ages)
        yield from self._put_tenants(reading)
        yield from self._put_cron(reading)

    def _put_kinds(self, reading: Reading, ages: dict[Aged, float]) -> Flow[None]:
        def oldest(sort: str, kind: str) -> float:
            return max((age for of, age in ages.items() if of.sort == sort and of.name[0] == kind[0]), default=0)

        for kind, (holds, reservations, waiters) in (yield from snapshot.read_totals()).items():
            reading.put("reservations", reservations, kind)
            reading.put("waiters", waiters, kind)
            reading.put("oldest_waiter_seconds", oldest("line", kind), kind)
            if kind != "rate":
                reading.put("holds", holds, kind)
                reading.put("oldest_hold_seconds", oldest("hold", kind), kind)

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
        self,
        reading: Reading,
        queues: tuple[QueueInfo, ...],
        servers: tuple[ServerInfo, ...],
        ages: dict[Aged, float],
        demands: dict[str, demand.Demand],
    ) -> None:
        self._queues.update((q.name for q in queues if q.maximum or q.servers or q.paused), (q.name for q in queues))
        idle = {name: QueueInfo(name) for name in self._queues.seen}
        known = idle | {queue.name: queue for queue in queues}
        waiting, unserved = defaultdict[str, float](float), Counter[str]()
        for (sort, name, task), age in ages.items():
            if sort == "waiting":
                waiting[name] = max(waiting[name], age)
                unserved[name] += name in known and not any(server.serving(known[name], task) for server in servers)
        for name, queue in known.items():
            label = name if name in idle else OTHER
            for status in ("running", "waiting", "scheduled", "failed"):
                reading.put("queue_jobs", getattr(queue, status), label, status)
            reading.put("queue_oldest_waiting_seconds", waiting[name], label)
            reading.put("queue_oldest_running_seconds", ages.get(Aged("running", name), 0), label)
            reading.put("queue_parents", queue.parents, label)
            startable = demands.get(name, demand.Demand())
            reading.put("queue_startable_jobs", startable.jobs, label)
            reading.put("queue_oldest_startable_seconds", startable.age, label)
            reading.put("queue_unserved_tasks", unserved[name], label)
            reading.put("queue_paused", queue.paused and name in idle, label)
            if queue.maximum and name in idle:
                reading.put("queue_limit", queue.maximum, label)

    def _put_resources(self, reading: Reading, ages: dict[Aged, float]) -> Flow[None]:
        """Semaphores and rates. Those without a label still count in the totals by kind."""
        notable, _ = yield from snapshot.resource_names(MOST, b"sr", notable=True)
        others, _ = yield from snapshot.resource_names(MOST, b"sr")
        self._resources.update(map(text, notable), map(text, others))
        names = list(self._resources.seen)
        stored = [name.encode("utf-8", "surrogatepass") for name in names]
        infos = yield from snapshot.read_resources(self._client._driver.session, stored, 0)
        self._resources.update(name for name, info in zip(names, infos, strict=True) if info.used)
        for name, info in zip(names, infos, strict=True):
            labels = info.kind, info.name
            reading.put("resource_used", info.used, *labels)
            reading.put("resource_waiters", info.waiting + info.set_aside, *labels)
            reading.put("resource_oldest_waiter_seconds", ages.get(Aged("line", name), 0), *labels)
            if info.limit is not None:
                reading.put("resource_limit", info.limit, *labels)
            if info.kind == "semaphore":
                reading.put("resource_oldest_hold_seconds", ages.get(Aged("hold", name), 0), *labels)
            else:
                reading.put("rate_paused_seconds", info.paused_for, info.name)
            for period in info.periods[:PERIODS]:
                for gauge, value in (("used", period.used), ("limit", period.limit or 0), ("debt", period.debt)):
                    reading.put(f"rate_{gauge}", value, info.name, f"{period.per:.12g}")

    def _put_tenants(self, reading: Reading) -> Flow[None]:
        busiest = yield from snapshot.busiest_tenants()
        notable = [*busiest[:1], *(tenant for tenant in busiest if tenant.paused or tenant.maximum)]
        self._tenants.update((tenant.name for tenant in notable), (tenant.name for tenant in busiest))
        for tenant in (yield from snapshot.read_named_tenants(self._client._driver.session, self._tenants.seen)):
            reading.put("tenant_jobs", tenant.running, tenant.name, "running")
            reading.put("tenant_jobs", tenant.waiting, tenant.name, "waiting")
            reading.put("tenant_paused", tenant.paused, tenant.name)
            if tenant.maximum:
                reading.put("tenant_limit", tenant.maximum, tenant.name)

    def _put_cron(self, reading: Reading) -> Flow[None]:
        schedules = yield from snapshot.read_schedules()
        self._tasks.update(schedule.task for schedule in schedules)
        for schedule in schedules:
            label = schedule.task if schedule.task in self._tasks.seen else OTHER
            reading.put("cron_overdue_seconds", max(-schedule.due_in, 0), label)
