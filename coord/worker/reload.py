"""Watching the source for `coord worker --reload`."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from itertools import chain
from pathlib import Path

from coord import checks
from coord.errors import ConfigError
from coord.worker.logs import log


@contextmanager
def watching(modules: list[str], on_change: Callable[[], object]) -> Iterator[None]:
    """Watches the Python files below the current folder, and beside each module that is given as a file."""
    try:
        with checks.extra("reload"):
            import watchfiles
    except ModuleNotFoundError as missing:
        raise ConfigError(f"--reload: {missing}") from None
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    here, stop = Path.cwd(), threading.Event()
    beside = {Path(module).resolve().parent for module in modules if module.endswith(".py") and Path(module).is_file()}
    folders = [here, *(folder for folder in beside if not folder.is_relative_to(here))]
    changes = watchfiles.watch(
        *folders,
        watch_filter=watchfiles.PythonFilter(),
        stop_event=stop,
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    try:
        first = next(changes)  # the watch has begun before anything is imported, so no edit is missed
    except OSError as error:
        raise ConfigError(f"--reload cannot watch {here}: {error}") from None

    def watch() -> None:
        for batch in filter(None, chain([first], changes)):
            paths = sorted({path for _, path in batch})
            for path in paths:  # Python trusts its cache after an edit within the same second that keeps the size
                with suppress(OSError):
                    Path(cache_from_source(path)).unlink()
            log.info("reloading: %s changed", paths[0] if len(paths) == 1 else f"{len(paths)} files")
            on_change()

    log.info("watching for changes in %s", ", ".join(map(str, folders)))
    thread = threading.Thread(target=watch, name="coord-reload", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
