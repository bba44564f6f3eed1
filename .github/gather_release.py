"""Gathers what the runners built into one folder. Usage: gather_release.py FOLDER_OF_FOLDERS OUT

Both Macs make a wheel of the same name. That of the last folder is kept, with its own manifest and pins.
"""

import shutil
import sys
from pathlib import Path

from felloe.store.lock_file import LOCK_NAME, read_lock, write_lock

built, out = map(Path, sys.argv[1:])
out.mkdir(exist_ok=True)
pins = {}
for folder in sorted(built.iterdir()):
    pins |= read_lock(folder / LOCK_NAME)
    for path in folder.glob("*.whl*"):
        shutil.copy(path, out)
write_lock(out / LOCK_NAME, pins)
