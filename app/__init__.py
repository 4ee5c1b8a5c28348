"""The ways in: the command line, console output and starting the window."""
