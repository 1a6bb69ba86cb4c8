"""The commands that coord adds to manage.py."""
