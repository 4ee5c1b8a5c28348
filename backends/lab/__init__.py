"""What a lab adds: profiles, desktop integration and tables of many machines."""
