"""The app, which has no models."""

from django.apps import AppConfig


class CoordConfig(AppConfig):
    name = "coord.contrib.django"
    label = "coord"
