"""A backend for `django.tasks`, and an app that adds `manage.py coord`."""

from coord import checks

with checks.extra("django"):
    from coord.contrib.django.backend import Backend
    from coord.contrib.django.connection import client, enqueue_on_commit

__all__ = ["Backend", "client", "enqueue_on_commit"]
