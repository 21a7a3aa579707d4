"""PAGE, ALTO and IIIF documents, from and to plain dataclasses."""
