"""What Python says that it runs on. `targets` decides what that means."""

import platform
import sys


def system_and_machine() -> tuple[str, str]:
    return sys.platform, platform.machine()
