"""`benchmark text`."""
