"""The SQL database, which holds everything that cannot be rebuilt."""
