"""Pictures composed from real glyphs, in which every box and every stroke is known."""
