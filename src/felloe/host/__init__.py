"""What the machine that felloe runs on is, and has."""
