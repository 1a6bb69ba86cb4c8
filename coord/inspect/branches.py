"""A job's tree, drawn as lines of text. However large it is, only a few of its jobs are read."""

from collections.abc import Iterator

import coord
from coord.flows.jobinfo import JobInfo, Progress, TreeInfo

SIBLINGS, MOST_JOBS = 8, 60


def progress(it: Progress) -> str:
    done, total = (number if number is None else f"{round(number, 2):,}" for number in (it.done, it.total))
    return f"{done}{f' of {total}' if total else ''}{f' {it.note}' if it.note else ''}"


def _line(job: JobInfo) -> str:
    facts = [str(job.status)]
    if job.tree and job.tree.children:
        facts.append(f"{job.tree.children - job.tree.open:,} of {job.tree.children:,} children ended")
        facts += [f"{job.tree.failed:,} failed or cancelled"] if job.tree.failed else []
    elif job.progress:
        facts.append(progress(job.progress))
    if job.waiting_for:
        facts.append(f"for {type(job.waiting_for).__name__.lower()} {job.waiting_for.name}")
    if job.error and not job.tree:
        facts.append(job.error.partition("\n")[0][:80])
    return f"{job.task or 'group'} {job.id}: {', '.join(facts)}"


def _below(tree: TreeInfo) -> Iterator[tuple[str, str | None]]:
    """Labels and ids: the children where the work has come to, one that failed, the number left out, and the step."""
    first = max(min(tree.children - tree.open, tree.children - SIBLINGS), 0)
    shown = [tree.child(number) for number in range(first, min(first + SIBLINGS, tree.children))]
    if tree.failed_child and tree.failed_child not in shown:
        shown.insert(0, tree.failed_child)
    yield from (("", job_id) for job_id in shown)
    if tree.children > len(shown):
        yield f"and {tree.children - len(shown):,} more", None
    if tree.step:
        yield "otherwise " if tree.failed else "then ", tree.step


def draw(client: coord.Client, root: JobInfo) -> list[str]:
    lines = [_line(root)]

    def add(tree: TreeInfo, indent: str) -> None:
        below = list(_below(tree)) if len(lines) < MOST_JOBS else [("...", None)]
        for number, (label, job_id) in enumerate(below, 1):
            branch, stem = ("`- ", "   ") if number == len(below) else ("|- ", "|  ")
            try:
                job = client.job(job_id).info() if job_id else None
            except coord.JobNotFound:  # it has yet to be made, or was a step that a chain has left behind
                job, label = None, f"{label}{job_id}"
            lines.append(indent + branch + label + (_line(job) if job else ""))
            if job and job.tree:
                add(job.tree, indent + stem)

    if root.tree:
        add(root.tree, "")
    return lines
