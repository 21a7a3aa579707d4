"""Reading images and their descriptions from IIIF servers."""
