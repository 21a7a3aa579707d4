"""`benchmark dictionary`: a first page of hits, in a large library beside a small one."""
