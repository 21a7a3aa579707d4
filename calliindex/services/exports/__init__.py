"""Writing the library out in other programs' formats."""
