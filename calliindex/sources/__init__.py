"""Reading deliveries: files, folders, archives and their label sheets."""
