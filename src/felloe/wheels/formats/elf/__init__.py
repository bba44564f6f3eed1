"""ELF files, and the Linux systems that load them."""
