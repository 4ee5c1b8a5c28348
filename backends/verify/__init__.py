"""Environment -> check results."""
