"""Evaluation protocols and their reports. None opens the user's library."""
