"""The trained networks, their weights, and how they are run."""
