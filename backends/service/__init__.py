"""A project's long-running service."""
