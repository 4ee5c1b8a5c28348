"""Programs for those who work on labready."""
