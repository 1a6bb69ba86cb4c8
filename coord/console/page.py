"""The status page, as a tree of elements: a string is only ever text or an attribute's value, and so is escaped."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote
from xml.etree.ElementTree import Element, tostring

from coord.flows.jobinfo import JobInfo
from coord.flows.snapshot import QueueInfo, ResourceInfo, ServerInfo, Snapshot, TicketInfo
from coord.inspect.phrases import Explanation, counted
from coord.inspect.view import ROWS, View
from coord.session.wording import printable, span

type Part = Element | str | None
_ICON = "data:,"  # or browsers ask for one


def el(tag: str, *parts: Part, **attributes: str) -> Element:
    """`tag` may end in a dot and classes."""
    tag, _, classes = tag.partition(".")
    element = Element(tag, {name.replace("_", "-"): value for name, value in attributes.items()})
    if classes:
        element.set("class", classes)
    for part in parts:
        if isinstance(part, Element):
            element.append(part)
        elif part and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(part)
        elif part:
            element.text = (element.text or "") + printable(part)
    return element


def _link(name: str) -> Element:
    return el("a", name, href=f"?why={quote(name, safe='', errors='surrogatepass')}")


def _tag(text: str, shown: object = True, tone: str = "") -> Element | None:
    return el(f"span.tag {tone}", text) if shown else None


def _number(count: int, tone: str = "") -> Element:
    return el(f"td.number {tone if count else 'quiet'}", f"{count:,}")


def _bar(used: int, limit: int | None, otherwise: str = "no limit") -> Element:
    if limit is None:
        return el("td.bar", f"{used:,}", el("span.quiet", f", {otherwise}"))
    words, tone = f"{used:,} of {limit:,}", "full" if used >= limit else ""
    bar = el(f"progress.{tone}", value=str(used), max=str(max(limit, 1)), aria_label=words)
    return el("td.bar", bar, words)


def _section(title: str, headings: str, rows: Sequence[Element], empty: str, cut: bool = False) -> Element:
    """A heading that ends in # is over numbers."""
    cells = [el("th.number" if name.endswith("#") else "th", name.rstrip("#")) for name in headings.split(",")]
    table = el("table", el("thead", el("tr", *cells)), el("tbody", *rows)) if rows else el("p.quiet", empty)
    more = el("p.quiet", f"Only {ROWS} are shown. Ask above about any other.") if cut else None
    return el("section", el("h2", title), table, more, id=title.split()[0].strip(",").lower())


def _reason(found: Explanation) -> Element:
    return el("p.reason", found.sentence, el("code", found.fix) if found.fix else None)


def _queue(queue: QueueInfo, reason: Explanation | None) -> Iterable[Element]:
    tags = _tag("paused", queue.paused, "warn"), _tag(f"only on {', '.join(queue.servers)}", queue.servers)
    counts = _number(queue.waiting), _number(queue.scheduled), _number(queue.failed, "bad")
    name = el("td", _link(queue.name), *tags)
    yield el("tr.explained" if reason else "tr", name, _bar(queue.running, queue.maximum or None), *counts)
    if reason:
        yield el("tr", el("td", _reason(reason), colspan="5"))


def _server(server: ServerInfo) -> Element:
    override = _tag("drained" if server.override == 0 else "set by an operator", server.override is not None, "warn")
    live = [f"pid {worker.pid} on {worker.host}" for worker in server.workers if worker.connected]
    workers = ", ".join(live[:3]) + (f" and {len(live) - 3:,} more" if len(live) > 3 else "")
    cells = el("td", server.name, override), _bar(server.running, server.max_jobs)
    return el("tr", *cells, el("td", workers or _tag("no worker", tone="bad")))


def _tickets(tag: str, tickets: Sequence[TicketInfo], more: str = "") -> Element:
    items = []
    for ticket in tickets:
        who: list[Part] = ["job ", _link(ticket.id)] if ticket.task else [f"pid {ticket.pid} on {ticket.host}"]
        notes = _tag("detached", ticket.detached), _tag(f"weight {ticket.weight:,}", ticket.weight > 1)
        reserved = _tag("reserved", tag == "ul" and ticket.token is None)
        items.append(el("li", *who, el("span.quiet", f" {span(ticket.age)}"), *notes, reserved))
    return el("td", el(tag, *items), el("span.quiet", more))


def _resource(info: ResourceInfo) -> Element:
    override = _tag("set by an operator", info.override is not None, "warn")
    behind = info.waiting - len(info.waiters)
    rest = [f"{behind:,} more"] * (behind > 0) + [f"{info.set_aside:,} set aside"] * bool(info.set_aside)
    unlisted = info.kind != "rate" and info.used > sum(holder.weight for holder in info.holders)
    return el(
        "tr",
        el("td", _link(info.name), _tag(info.kind), override),
        _bar(info.used, info.limit, "shared" if info.kind == "lock" else "no limit"),
        _tickets("ul", info.holders, "and more" * unlisted),
        _tickets("ol", info.waiters, ", ".join(rest)),
    )


def _failure(job: JobInfo, state: Snapshot) -> Element:
    ago = span((state.taken_at - (job.ended_at or state.taken_at)).total_seconds())
    cells = el("td", _link(job.id)), el("td", job.task), el("td", job.queue), el("td.bad", job.error)
    return el("tr", *cells, _number(job.attempts), el("td.number", f"{ago} ago"))


def _totals(state: Snapshot) -> Element:
    figures = {
        "jobs running": sum(queue.running for queue in state.queues),
        "jobs waiting": sum(queue.waiting for queue in state.queues),
        "jobs failed": sum(queue.failed for queue in state.queues),
        "locks held": state.lock_holds,
        "workers": sum(worker.connected for server in state.servers for worker in server.workers),
    }
    return el("dl", *(el("div", el("dt", name), el("dd", f"{count:,}")) for name, count in figures.items()))


def problem(message: str) -> Element:
    return el("p.banner", message, role="alert")


def answers(found: Iterable[Explanation]) -> Element:
    return el("section", el("h2", "Why"), *map(_reason, found), id="why")


def sections(view: View) -> list[Part]:
    state = view.state
    queues = [row for queue in view.queues for row in _queue(queue, view.reasons.get(queue.name))]
    servers = [_server(server) for server in state.servers[:ROWS]]
    resources = [_resource(info) for info in state.resources]
    failures = [_failure(job, state) for job in view.failures]
    return [
        problem("Grants are paused while clients check in after a restart or a failover.")
        if state.recovering
        else None,
        _totals(state),
        _section("Queues", "Queue,Running,Waiting#,Scheduled#,Failed#", queues, "No jobs.", len(state.queues) > ROWS),
        _section("Servers", "Server,Running,Workers", servers, "No worker is running.", len(state.servers) > ROWS),
        _section("Locks, semaphores and rates", "Name,In use,Held by,Line", resources, "All free.", state.truncated),
        _section("Recent failures", "Job,Task,Queue,Error,Attempts#,When#", failures, "None."),
        el("footer", f"Read at {state.taken_at:%Y-%m-%d %H:%M:%S} UTC, with {counted(state.clients, 'client')}."),
    ]


def document(namespace: str, asked: str, parts: Iterable[Part]) -> str:
    head = el(
        "head",
        el("meta", charset="utf-8"),
        el("meta", name="viewport", content="width=device-width, initial-scale=1"),
        el("title", f"coord: {namespace}"),
        el("link", rel="icon", href=_ICON),
        el("link", rel="stylesheet", href="page.css"),
        el("script", src="page.js", defer=""),
    )
    hint = "A job, a queue or a key"
    form = el("form", el("input", name="why", value=asked, placeholder=hint, aria_label=hint), el("button", "Why?"))
    header = el("header", el("h1", el("a", "coord", href="."), el("span", namespace)), form)
    stale = el("p.banner", "The monitor does not answer. What follows is out of date.", id="stale", hidden="")
    page = el("html", head, el("body", header, stale, el("main", *parts)), lang="en")
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"
