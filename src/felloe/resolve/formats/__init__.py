"""One module for each tool whose files `-r` takes. `reading` tells which a file is."""
