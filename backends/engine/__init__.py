"""The jobs that both faces run: preparing a plan, setting up, and verifying."""
