"""What is done to a folder after it is set up."""
