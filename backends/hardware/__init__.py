"""This machine, or a pasted description of one, as a Machine."""
