"""A user's command -> a Trial: run behind a guard, watched, and judged."""
