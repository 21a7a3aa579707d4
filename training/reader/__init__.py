"""The reader: a branch of the glyph network that learns nothing but characters."""
