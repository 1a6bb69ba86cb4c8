"""The first module that a Django worker loads. Only workers import it, so its hooks never close a test's connection."""

import sys
from collections.abc import AsyncIterator, Iterator

import django
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.apps import apps
from django.db import close_old_connections, connections, reset_queries
from django.tasks import Task
from django.utils.module_loading import autodiscover_modules

import coord
from coord.contrib.django.backend import declare


@coord.around_job
def _in_a_thread() -> Iterator[None]:
    """What Django does around a request."""
    reset_queries()
    close_old_connections()
    try:
        yield
    finally:
        close_old_connections()


@coord.around_job
async def _on_the_loop() -> AsyncIterator[None]:
    """As under ASGI, the job's database work gets a thread, and so connections, that no other job shares."""
    async with ThreadSensitiveContext():
        try:
            yield
        finally:
            await sync_to_async(connections.close_all)()


django.setup()
autodiscover_modules("tasks")
for app in apps.get_app_configs():
    for found in list(getattr(sys.modules.get(f"{app.name}.tasks"), "__dict__", {}).values()):
        if issubclass(type(found), Task):  # a task of another backend may come here by `using(backend=...)`
            declare(found)
