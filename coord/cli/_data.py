"""What `coord doctor` and `coord status` say of the stored data, and `coord doctor --repair`."""

import tenacity

import coord
from coord.flows import repair
from coord.inspect.phrases import counted
from coord.session.wording import span

RECENT = 86400.0

# A large namespace is rebuilt for longer than a call waits.
after_any_rebuild = tenacity.Retrying(retry=tenacity.retry_if_exception_message(match=".* is being repaired"))


def rebuild(client: coord.Client) -> None:
    after_any_rebuild(lambda: client._driver.run(repair.begin_rebuild()))


def recent_repair(client: coord.Client) -> str | None:
    repairs = client._driver.run(repair.history())
    if not repairs.count or repairs.age > RECENT:
        return None
    lost = "; ".join(repairs.lost) or "nothing"
    when = f"{span(repairs.age)} ago ({repairs.cause})"
    return f"the namespace was repaired {when}, {counted(repairs.count, 'time')} in all; lost: {lost}"
