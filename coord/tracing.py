"""OpenTelemetry spans, by its conventions for messaging. Nothing is imported until the program has set up tracing."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

lazy from opentelemetry import context, propagate, trace

from coord import resources
from coord.checks import text
from coord.protocol.replies import Delivery
from coord.resources import Need
from coord.tasks.call import Call, decode_body
from coord.tasks.task import Postpone


def on() -> bool:
    return "opentelemetry.trace" in sys.modules and not isinstance(
        trace.get_tracer_provider(), (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    )


def _message_span(
    operation: str, kind: trace.SpanKind, queue: bytes | None, attributes: dict[str, Any], **settings: Any
) -> trace.Span:
    attributes |= {"messaging.system": "coord", "messaging.operation.name": operation}
    attributes["messaging.operation.type"] = operation
    if queue:
        attributes["messaging.destination.name"] = text(queue)
    name = f"{operation} {text(queue)}" if queue else operation
    return trace.get_tracer("coord").start_span(name, kind=kind, attributes=attributes, **settings)


def _end(span: trace.Span, error: BaseException | None, failure: type[BaseException] = Exception) -> None:
    if isinstance(error, failure) and not isinstance(error, Postpone):
        span.set_attribute("error.type", type(error).__qualname__)
        span.set_status(trace.StatusCode.ERROR)
        with suppress(Exception):  # an exception that cannot be formatted must still be the one that is raised
            span.record_exception(error)
    span.end()


@contextmanager
def _ending(span: trace.Span, failure: type[BaseException] = Exception) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        _end(span, error, failure)
        raise
    _end(span, None)


def current() -> dict[str, str]:
    """What a job needs to be part of the current span's trace."""
    return _carrier(trace.get_current_span()) if on() else {}


def _carrier(span: trace.Span) -> dict[str, str]:
    carrier: dict[str, str] = {}
    propagate.inject(carrier, trace.set_span_in_context(span))
    return carrier


@contextmanager
def send_group() -> Iterator[dict[str, str]]:
    """The span of a group's enqueue. It gives what carries its context to the jobs."""
    if not on():
        yield {}
        return
    with _ending(span := _message_span("send", trace.SpanKind.PRODUCER, None, {})):
        yield _carrier(span)


class Send:
    """The span of an enqueue. `calls` are copies that carry its context to their jobs."""

    def __init__(self, calls: Sequence[Call[Any]]) -> None:
        queues = {call._queue for call in calls}
        about = (
            {"coord.task": text(calls[0]._name)} if len(calls) == 1 else {"messaging.batch.message_count": len(calls)}
        )
        self._span = _message_span("send", trace.SpanKind.PRODUCER, queues.pop() if len(queues) == 1 else None, about)
        carrier = _carrier(self._span)
        self.calls = [call._noting(trace=carrier) for call in calls]

    def end(self, error: BaseException | None = None, job_id: str | None = None) -> None:
        if job_id:
            self._span.set_attribute("messaging.message.id", job_id)
        _end(self._span, error)


@contextmanager
def job(delivery: Delivery) -> Iterator[None]:
    """The span of one attempt. It is current, with the caller's baggage, while the job's code runs."""
    if not on():
        yield
        return
    caller = propagate.extract(decode_body(delivery.body).notes.get("trace", {}), context.Context())
    sent = trace.get_current_span(caller).get_span_context()
    about = {
        "messaging.message.id": text(delivery.id[1:]),
        "coord.task": text(delivery.task),
        "coord.attempt": delivery.attempt,
    }
    links = [trace.Link(sent)] if sent.is_valid else []
    span = _message_span("process", trace.SpanKind.CONSUMER, delivery.queue, about, context=caller, links=links)
    token = context.attach(trace.set_span_in_context(span, caller))
    try:
        with _ending(span, BaseException):  # an `async def` is cancelled at its timeout
            yield
    finally:
        context.detach(token)


@contextmanager
def wait(needs: Sequence[Need]) -> Iterator[None]:
    """The span of a wait in line. It is never the current one, so a flow may yield inside it."""
    if not on():
        yield
        return
    about = {"coord.resources": [resources.describe(need.name) for need in needs[:10]]}
    with _ending(trace.get_tracer("coord").start_span(f"wait {resources.KINDS[needs[0].name[:1]]}", attributes=about)):
        yield
