"""The `coord` program. Most of a short command's time would go to importing libraries, and to collecting at its end."""

import atexit
import gc
import os
import sys

lazy from coord import cli

SERVICES = ("demo", "dev", "monitor", "worker")


def main() -> None:
    words = sys.argv[1:]
    imports_users_code = os.environ.get("COORD_CLIENT") or any(word.startswith("--client") for word in words)
    if words and words[0] not in SERVICES and not imports_users_code:  # which may count on what an import does
        atexit.register(gc.freeze)
        if words[0] != "run":  # its command may be a deploy that replaces the files not yet imported
            sys.set_lazy_imports("all")
    cli.main()


if __name__ == "__main__":
    main()
