"""Writer features and recognisers: arrays in, dataclasses out."""
