"""Spans, from the real SDK in real processes."""

import json

import pytest

import coord

TRACED = """
import asyncio, os, sys, coord
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

provider = TracerProvider()
out = open(f"spans-{os.getpid()}", "a")
exporter = ConsoleSpanExporter(out=out, formatter=lambda span: span.to_json(None) + "\\n")
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("test")

def work():
    job = coord.current_job()
    with tracer.start_as_current_span("inside"):
        if job.attempt == 1:
            raise coord.Postpone(0)
    if job.attempt == 2:
        raise KeyError("once")
    return job.meta, baggage.get_baggage("user")

async def work_async(): return work()

coord.task(work, name="thread", queue="q", retries=1, backoff=0)
coord.task(work, name="child", queue="q", retries=1, backoff=0, process=True)
coord.task(work_async, name="loop", queue="q", retries=1, backoff=0)

async def hang(): await asyncio.Event().wait()

coord.task(hang, name="hang", queue="q", timeout=0.5)
coord.task(lambda: sys.exit(1), name="exit", queue="q")
"""


@pytest.fixture(autouse=True)
def traced(space):
    space.keep("jobs")
    (space.folder / "traced.py").write_text(TRACED)


def run(space, program):
    process = space.python(program)
    assert process.wait() == 0, process.log


def spans(space, name):
    lines = [line for path in space.folder.glob("spans-*") for line in path.read_text().split("\n")[:-1]]
    return sorted(
        (span for span in map(json.loads, lines) if span["name"] == name), key=lambda span: span["start_time"]
    )


@pytest.mark.parametrize("task", ["thread", "child", "loop"])
def test_an_enqueue_and_every_attempt_are_in_the_callers_trace(space, task):
    space.worker("traced")
    program = f"""
        from traced import *
        context.attach(baggage.set_baggage("user", "ada"))
        with tracer.start_as_current_span("request"):
            job = client.enqueue(coord.Call({task!r}, queue="q"), id="j", meta={{"trace": 1}}, delay=600)
        assert job.info().meta == {{"trace": 1}}
        job.cancel(), job.retry()
        assert job.result(30) == ({{"trace": 1}}, "ada")
    """
    run(space, program)
    (request,), (send,), attempts = spans(space, "request"), spans(space, "send q"), spans(space, "process q")
    assert (send["parent_id"], send["kind"]) == (request["context"]["span_id"], "SpanKind.PRODUCER")
    assert [(span["attributes"].get("error.type"), span["status"]["status_code"]) for span in attempts] == [
        (None, "UNSET"),
        ("KeyError", "ERROR"),
        (None, "UNSET"),
    ]
    shared = {"messaging.system": "coord", "messaging.destination.name": "q", "messaging.message.id": "j"}
    assert send["attributes"].items() >= (shared | {"messaging.operation.type": "send"}).items()
    for number, (span, inside) in enumerate(zip(attempts, spans(space, "inside"), strict=True), 1):
        assert span["attributes"].items() >= (shared | {"coord.attempt": number, "coord.task": task}).items()
        assert span["parent_id"] == span["links"][0]["context"]["span_id"] == send["context"]["span_id"]
        assert (span["context"]["trace_id"], span["kind"]) == (request["context"]["trace_id"], "SpanKind.CONSUMER")
        assert inside["parent_id"] == span["context"]["span_id"]


@pytest.mark.parametrize(("task", "error"), [("hang", "CancelledError"), ("exit", "SystemExit")])
def test_a_job_that_fails_without_an_ordinary_exception_is_an_error_too(space, task, error):
    space.worker("traced")
    with pytest.raises(coord.JobFailed):
        space.client().enqueue(coord.Call(task, queue="q")).result(30)
    (span,) = spans(space, "process q")
    assert (span["attributes"]["error.type"], span["status"]["status_code"]) == (error, "ERROR")


def test_a_batch_is_one_span_and_an_untraced_job_starts_its_own_trace(space):
    space.worker("traced")
    program = """
        call = coord.Call("thread", queue="q")
        assert client.enqueue(call).result(30) == ({}, None)
        from traced import *
        async def main():
            async with coord.aio.Client() as other:
                for job in await other.enqueue_many([call, call]):
                    await job.result(30)
        asyncio.run(main())
    """
    run(space, program)
    (send,) = spans(space, "send q")
    assert send["attributes"]["messaging.batch.message_count"] == 2
    assert [span["parent_id"] for span in spans(space, "process q")] == [None] * 3 + [send["context"]["span_id"]] * 6


def test_only_a_lock_that_is_waited_for_is_a_span(space):
    program = """
        from traced import *
        with tracer.start_as_current_span("request"):
            with client.lock("free"):
                pass
            try:
                client.lock("k", wait=0.5).acquire()
            except coord.Busy:
                print("busy")
            with client.lock("k"):
                assert trace.get_current_span().name == "request"
    """
    with space.client().lock("k"):
        process = space.python(program).said("busy")
        space.await_waiters("k", 1)
    assert process.wait() == 0, process.log
    waits, (request,) = spans(space, "wait lock"), spans(space, "request")
    assert [span["attributes"] for span in waits] == [
        {"coord.resources": ["lock 'k'"], "error.type": "Busy"},
        {"coord.resources": ["lock 'k'"]},
    ]
    assert {span["parent_id"] for span in waits} == {request["context"]["span_id"]}


@pytest.mark.parametrize("prelude", ["import opentelemetry.trace", "sys.modules['opentelemetry'] = None"])
def test_without_a_provider_or_the_library_a_job_carries_nothing(space, prelude):
    program = f"""
        import sys
        for name in [name for name in sys.modules if name.startswith("opentelemetry")]:
            del sys.modules[name]
        {prelude}
        from coord.tasks.call import decode_body
        from coord.testing import run_jobs
        notes = coord.task(lambda: dict(decode_body(coord.current_job()._run.delivery.body).notes))
        job = client.enqueue(notes.call())
        assert (run_jobs(client), job.result(0)) == (1, {{}})
    """
    run(space, program)
