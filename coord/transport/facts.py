"""What a server says of itself in `INFO`."""

import re
from typing import Self

from coord.transport.wire import Wire


class Facts(dict[str, str]):
    @classmethod
    def parse(cls, text: bytes) -> Self:
        return cls(re.findall(r"^(\w+):(.*?)\r?$", text.decode(errors="replace"), re.MULTILINE))

    @classmethod
    def read(cls, wire: Wire, section: str = "default") -> Self:
        return cls.parse(wire.command("INFO", section))

    @property
    def run(self) -> str:
        return self.get("run_id", "")

    @property
    def history(self) -> str:
        """It changes with each restart and promotion."""
        return self.get("master_replid") or self.run

    @property
    def uptime(self) -> int:
        return int(self.get("uptime_in_seconds", 0))

    @property
    def is_primary(self) -> bool:
        return self.get("role") != "slave"

    @property
    def peers(self) -> list[str]:
        """Where the replicas that are online are. One that is frozen or cut off stays so for a minute."""
        return [value.partition(",state=")[0] for value in self.values() if "state=online" in value]

    @property
    def replicas(self) -> int:
        return len(self.peers)

    @property
    def has_had_replicas(self) -> bool:
        return self.get("repl_backlog_active") == "1"

    @property
    def requires_replica(self) -> bool:
        """Whether `min-replicas-to-write` is set."""
        return "min_slaves_good_slaves" in self

    @property
    def was_promoted(self) -> bool:
        return bool(self.get("master_replid2", "").strip("0"))
