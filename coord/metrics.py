"""A client's metrics for Prometheus, and what all of coord's exporters share."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any
from weakref import WeakKeyDictionary

from prometheus_client import REGISTRY, CollectorRegistry, Metric
from prometheus_client.registry import Collector

from coord.api.client import BaseClient
from coord.session.stats import BOUNDS, KINDS, ClientStats

__all__ = ["register"]

NAMESPACE = "coord_namespace"  # Kubernetes puts its own `namespace` on every target
OTHER = "(other)"
_EDGES = [*map(str, BOUNDS), "+Inf"]


def _label(name: str) -> str:
    """A name may hold a lone surrogate, which UTF-8 cannot carry."""
    return name.encode("utf-8", "backslashreplace").decode()


class Family:
    """One metric. What is given twice for the same labels is added up, so no series is ever repeated."""

    def __init__(self, kind: str, name: str, meaning: str, *labels: str) -> None:
        self._kind, self._name, self._meaning, self._labels = kind, name, meaning, labels
        self._series: dict[tuple[str, ...], list[float]] = {}

    def _add(self, values: Sequence[float], labels: Iterable[str]) -> None:
        key = tuple(map(_label, labels))
        sums = self._series.get(key, [0.0] * len(values))
        self._series[key] = [old + new for old, new in zip(sums, values, strict=True)]

    def add(self, value: float, *labels: str) -> Family:
        self._add([value], labels)
        return self

    def observe(self, counts: Sequence[int], total: float, *labels: str) -> None:
        self._add([*accumulate(counts), total], labels)

    def metric(self, **common: str) -> Metric:
        metric = Metric(self._name, self._meaning, self._kind)
        common = {name: _label(value) for name, value in common.items()}
        for key, (*buckets, value) in self._series.items():
            labels = common | dict(zip(self._labels, key, strict=True))
            if buckets:
                for edge, count in zip(_EDGES, buckets, strict=True):
                    metric.add_sample(f"{self._name}_bucket", labels | {"le": edge}, count)
                metric.add_sample(f"{self._name}_count", labels, buckets[-1])
            suffix = {"counter": "_total", "histogram": "_sum"}.get(self._kind, "")
            metric.add_sample(self._name + suffix, labels, value)
        return metric


class _Clients(Collector):
    """It keeps the counts and not the clients, so a client may go and no counter falls."""

    def __init__(self) -> None:
        self.namespaces: dict[ClientStats, str] = {}

    def describe(self) -> Iterator[Metric]:
        return self.collect()

    def collect(self) -> Iterator[Metric]:
        by_kind = NAMESPACE, "kind"
        wait = Family("histogram", "coord_client_wait_seconds", "Time from asking to being granted.", *by_kind)
        hold = Family("histogram", "coord_client_hold_seconds", "Time from being granted to releasing.", *by_kind)
        busy = Family("counter", "coord_client_busy", "Requests that ended in Busy.", *by_kind)
        lost = Family("counter", "coord_client_holds_lost", "Holds that were lost before their release.", *by_kind)
        losses = Family("counter", "coord_client_lease_losses", "Leases that were lost.", NAMESPACE)
        errors = Family("counter", "coord_client_redis_errors", "Failed connections and calls to Redis.", NAMESPACE)
        for stats, namespace in self.namespaces.copy().items():
            losses.add(stats.lease_losses, namespace)
            errors.add(stats.redis_errors, namespace)
            for kind, counts in zip(KINDS, stats.kinds, strict=True):
                wait.observe(counts.wait.counts, counts.wait.total, namespace, kind)
                hold.observe(counts.hold.counts, counts.hold.total, namespace, kind)
                busy.add(counts.busy, namespace, kind)
                lost.add(counts.lost, namespace, kind)
        return (family.metric() for family in (wait, hold, busy, lost, losses, errors))


_collectors: WeakKeyDictionary[CollectorRegistry, _Clients] = WeakKeyDictionary()
_mutex = threading.Lock()


def register(client: BaseClient[Any, Any], registry: CollectorRegistry = REGISTRY) -> None:
    """Adds the client's metrics to a registry. Clients of one namespace are added up, and each counts once.

    >>> coord.metrics.register(client)
    """
    if not isinstance(client, BaseClient):
        raise TypeError(f"expected a coord.Client or a coord.aio.Client, not {type(client).__name__}")
    with _mutex:
        if registry not in _collectors:
            registry.register(collector := _Clients())
            _collectors[registry] = collector
        _collectors[registry].namespaces[client._stats] = client.namespace
