"""`coord status`."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import click
from rich.console import Group, RenderableType

import coord
from coord.cli._common import json_option, print_json, with_client
from coord.cli._data import recent_repair
from coord.cli._tables import cell, console, level, table
from coord.flows.snapshot import QueueInfo, ResourceInfo, ServerInfo, Snapshot, TenantInfo, TicketInfo, busiest_tenants
from coord.inspect import levels
from coord.inspect.phrases import RECOVERING, counted
from coord.inspect.survey import SEARCHED, Survey
from coord.session.wording import span

EXPLAINED = 3
Row = Sequence[object]


def _server(server: ServerInfo) -> Row:
    live = sum(worker.connected for worker in server.workers)
    notes = [
        "drained" if server.override == 0 else "maximum set by an operator" if server.override else "",
        f"{len(server.workers) - live} not connected" if live < len(server.workers) else "",
        "" if server.workers else "no worker",
    ]
    note = cell(", ".join(filter(None, notes)), "" if live and server.max_jobs else "red")
    return server.name, level(server.running, server.max_jobs), live, note


def _queue(queue: QueueInfo) -> Row:
    notes = ["paused" * queue.paused, f"only on {', '.join(queue.servers)}" if queue.servers else ""]
    notes += [f"at most {queue.max_waiting:,} waiting for each tenant" if queue.max_waiting else ""]
    notes += [f"{counted(queue.parents, 'parent')} of unfinished trees" if queue.parents else ""]
    note = cell(", ".join(filter(None, notes)), "red" * queue.paused)
    failed = cell(queue.failed, "red" if queue.failed else "")
    return queue.name, level(queue.running, queue.maximum or None), queue.waiting, queue.scheduled, failed, note


def _tenant(tenant: TenantInfo) -> Row:
    running = level(tenant.running, tenant.maximum or None)
    return tenant.name, running, tenant.waiting, f"{tenant.weight:g}", cell("paused" * tenant.paused, "red")


def _ticket(state: str, ticket: TicketInfo) -> Row:
    details = [
        f"job {ticket.task}" if ticket.task else "",
        f"tenant {ticket.tenant}" if ticket.tenant else "",
        "for its tree" * ticket.parent,
        f"pid {ticket.pid} on {ticket.host}" if ticket.pid else "",
        "detached" * ticket.detached,
        "shared" * ticket.shared,
        f"weight {ticket.weight:,}" * (ticket.weight > 1),
    ]
    return state, span(ticket.age), ", ".join(filter(None, details)), cell(ticket.id, "dim")


def _resource(info: ResourceInfo) -> Iterator[RenderableType]:
    facts = [
        f"{info.waiting:,} waiting" if info.waiting else "",
        f"{info.set_aside:,} set aside" if info.set_aside else "",
        "limit set by an operator" if info.override is not None and not info.periods else "",
        f"paused for {span(info.paused_for)}" if info.paused_for else "",
    ]
    used = cell(" and ".join(map(levels.of_period, info.periods))) or level(info.used, info.limit)
    heading = cell(f"{info.kind} ") + cell(info.name, "bold") + "  " + used
    yield heading + "".join(f", {fact}" for fact in facts if fact)
    rows = [_ticket("  holds" if holder.token else "  reserves", holder) for holder in info.holders]
    rows += [_ticket(f"  waits #{place}", waiter) for place, waiter in enumerate(info.waiters, 1)]
    if rows:
        tickets = table(("state", "age", "who", "id"), rows, whole=("state", "age", "id"))
        tickets.show_header, tickets.columns[0].min_width, tickets.columns[1].min_width = False, 10, 7
        yield tickets


def _cut(headings: Sequence[str], rows: list[Row], most: int) -> Iterator[RenderableType]:
    if rows:
        yield from ("", table(headings, rows[:most]))
    if len(rows) > most:
        yield cell(f"and {len(rows) - most:,} more; raise --top to see them", "dim")


def _read(client: coord.Client, top: int, tickets: int) -> tuple[Survey, Snapshot]:
    survey = Survey(client, searched=max(top, SEARCHED))
    return survey, replace(
        survey.state,
        queues=tuple(survey.queues),
        servers=tuple(survey.servers),
        tenants=client._driver.run(busiest_tenants(top)) if survey.state.tenants else (),
        resources=tuple(info for info in survey.detailed(survey.resources[:top], tickets) if not info.idle),
        truncated=survey.state.truncated or len(survey.resources) > top,
    )


def _view(client: coord.Client, top: int, tickets: int) -> Iterator[RenderableType]:
    survey, state = _read(client, top, tickets)
    others = counted(max(state.clients - 1, 0), "other client")
    yield cell(f"Namespace {client.namespace!r} on {client._endpoint}, {others}, {state.taken_at:%H:%M:%S} UTC", "bold")
    if state.recovering:
        yield cell(RECOVERING.finished().sentence, "red")
    if words := recent_repair(client):
        yield cell(f"{words[0].upper()}{words[1:]}.", "yellow")
    if not (state.servers or state.queues or state.tenants or state.resources):
        yield "No workers, jobs or holds."
    for queue in state.queues[:EXPLAINED]:
        if queue.waiting:
            yield cell(survey.why.queue(queue.name).sentence, "yellow")
    yield from _cut(("SERVER", "RUNNING", "WORKERS", ""), list(map(_server, state.servers)), top)
    yield from _cut(("QUEUE", "RUNNING", "WAITING", "SCHEDULED", "FAILED", ""), list(map(_queue, state.queues)), top)
    yield from _cut(
        ("TENANT", "RUNNING", "WAITING", "WEIGHT", ""), list(map(_tenant, state.tenants)), len(state.tenants)
    )
    if state.resources:
        yield ""
    for info in state.resources:
        yield from _resource(info)
    if state.truncated:
        held, reserved = survey.locks
        locks = f"{counted(held, 'lock')} held" + (f" and {reserved:,} reserved" if reserved else "")
        yield cell(f"and more ({locks} in all); raise --top to see them", "dim")


def _watch(client: coord.Client, top: int, tickets: int, interval: float) -> None:
    from rich.live import Live

    screen = console()
    with Live(console=screen, auto_refresh=False, screen=screen.is_terminal) as live:
        while True:
            try:
                view: RenderableType = Group(*_view(client, top, tickets))
            except coord.Unavailable as error:
                view = cell(error, "red")
            if screen.is_terminal:
                live.update(view, refresh=True)
            else:
                screen.print(view, "", sep="\n")
            time.sleep(interval)


@click.command("status")
@click.option("--watch", is_flag=True, help="Keep the view up to date, until Ctrl-C.")
@click.option("--interval", type=click.FloatRange(0.1, 3600), default=1.0, metavar="S", help="For --watch. Default: 1.")
@click.option("--top", type=click.IntRange(1, 100_000), default=20, metavar="N", help="Rows of each kind. Default: 20.")
@click.option(
    "--tickets", type=click.IntRange(0, 1000), default=5, metavar="N", help="Holders, and waiters, of each. Default: 5."
)
@json_option
@with_client
def command(client: coord.Client, watch: bool, interval: float, top: int, tickets: int, as_json: bool) -> None:
    """Show servers, queues, the busiest tenants, holders and waiters.

    The longest lines come first, and the queues with most jobs waiting are explained.
    """
    if as_json:
        print_json(_read(client, top, tickets)[1])
        while watch:
            time.sleep(interval)
            print_json(_read(client, top, tickets)[1])
    elif watch:
        _watch(client, top, tickets, interval)
    else:
        console().print(Group(*_view(client, top, tickets)))
