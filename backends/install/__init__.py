"""Plan -> environment, a module per kind of step."""
