"""Gets source trees, and patches them."""
