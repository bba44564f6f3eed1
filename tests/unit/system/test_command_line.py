import subprocess
import sys

import pytest

SCRIPT = """
import sys
from felloe.system.command_line import mask_command_line
from felloe.system.redact import keep_secret
keep_secret("made-up-token")
mask_command_line()
print(open("/proc/self/cmdline").read().split("\\0")[3:], sys.argv[1:], sep="\\n")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_others_read_no_secret_and_the_process_keeps_its_own():
    words = ["A=made-up-token", "https://me:pass@example.org/a", "http://x/?a=1", "plain"]
    shown, own = subprocess.check_output([sys.executable, "-c", SCRIPT, *words], text=True).splitlines()
    assert shown == str(["A=*************", "https://***@example.org/a****", "http://x/?a=*", "plain", ""])
    assert own == str(words)
