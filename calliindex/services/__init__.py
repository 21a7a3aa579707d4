"""What calliindex does, one module a use."""
