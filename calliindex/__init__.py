"""Index calligraphy and handwriting by script style and writer."""
