"""Reading: from what the glyph network makes of each character to a text."""
