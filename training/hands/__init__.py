"""The hand network and the reference populations."""
