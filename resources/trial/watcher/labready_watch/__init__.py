"""Runs inside each Python process of a trial, and notes what it does. Python 3.6 must run it."""
