"""The window: a file per page, the wizard that orders them, and shared widgets."""
