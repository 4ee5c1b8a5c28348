"""A project folder: its layout, record, run lock and activation."""
