"""Real installs from the default index."""
