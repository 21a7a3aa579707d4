"""The ink network, which frees a character of its paper."""
