"""The console for whoever is on call."""
