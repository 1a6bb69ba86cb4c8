"""The console for whoever is on call."""

from coord.console.app import Console

__all__ = ["Console"]
