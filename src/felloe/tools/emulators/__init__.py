"""What runs another platform's Python on this machine."""
