"""A reader for each kind of image file, behind `calliindex.imaging.decode`."""
