"""When a cron schedule ticks."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from coord.checks import micros

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# Sunday is both 0 and 7, and at the end of a range of days only 7 makes sense.
_TO_SUNDAY = re.compile(r"\b(?!sun|0)(\w+)-(?:sun|0)\b(?=\S*\s*$)", re.IGNORECASE)


@dataclass(frozen=True)
class Cron:
    """Times are microseconds since the epoch. Daylight saving follows Debian's cron."""

    expression: str
    zone: str

    def __post_init__(self) -> None:
        if not isinstance(self.expression, str) or not isinstance(self.zone, str):
            raise TypeError("cron and tz must be str, as in cron='0 9 * * *', tz='Europe/Paris'")
        try:
            next(self._ticks(datetime.now(UTC), reverse=False))
        except (CronSimError, StopIteration) as error:
            why = str(error) or "it never ticks"
            if "-" in self.expression:
                why += "; a range goes upwards, so write FRI-MON as FRI-SUN,MON and 22-2 as 22-23,0-2"
            raise ValueError(f"cron={self.expression!r} is no schedule: {why}") from None
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f"tz={self.zone!r} is not a time zone, such as 'Europe/Paris'") from None

    def _ticks(self, start: datetime, reverse: bool) -> CronSim:
        expression = _ALIASES.get(self.expression.strip().lower()) or _TO_SUNDAY.sub(r"\1-7", self.expression)
        return CronSim(expression, start.astimezone(ZoneInfo(self.zone)), reverse)

    def _step(self, start: int, reverse: bool) -> int:
        moment = datetime.fromtimestamp(start // 10**6, UTC) + timedelta(seconds=reverse)
        ticks = (micros(tick.timestamp()) for tick in self._ticks(moment, reverse))
        # In an hour that occurs twice, the library may begin on the wrong side of the start.
        return next(tick for tick in ticks if (tick <= start) == reverse)

    def after(self, time: int) -> int:
        return self._step(time, reverse=False)

    def latest(self, time: int) -> int:
        return self._step(time, reverse=True)
