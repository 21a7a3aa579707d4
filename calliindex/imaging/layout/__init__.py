"""From the boxes of a page to its lines, regions and roles."""
