"""PE, the format of Windows."""
