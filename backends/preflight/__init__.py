"""What can be found wrong before anything is downloaded."""
