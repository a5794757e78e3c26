"""Ways of reading a fitted forest."""
