"""Code that makes the weights we ship. The product never imports it."""
