"""Child processes, downloads, credentials and files."""
