"""From a file's bytes to the ink on it."""
