"""The finder, which boxes characters and stamps."""
