"""The glyph network: its layers, its training, and the heads that are fitted last."""
