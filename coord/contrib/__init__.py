"""coord inside frameworks."""
