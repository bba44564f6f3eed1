import platform
import subprocess
import sys

from felloe.tools.scripts import script_text
from tests.support.plain import write_files

ASK = "import os, platform, sys; print(sys.platform, platform.machine(), os.uname().machine)\n"


def test_the_project_is_told_of_the_target_and_its_tools_of_this_machine(tmp_path):
    answers = {"system": "Darwin", "machine": "other"}
    settings = {"include": "/headers", "variables": {"SOABI": "abi"}, "project": [str(tmp_path / "source")]}
    config = "import sysconfig; print(sysconfig.get_path('include'), sysconfig.get_config_var('SOABI'))"
    files = {
        "site/target.py": script_text("target_python", sys_platform="darwin", answers=answers, **settings),
        "site/tool.py": ASK + config,
        "source/setup.py": f"import sys; sys.path.append('site'); import target, tool\n{ASK}",
    }
    write_files(tmp_path, files)
    assert subprocess.check_output([sys.executable, "source/setup.py"], text=True).splitlines() == [
        f"{sys.platform} {platform.machine()} {platform.machine()}",
        "/headers abi",
        "darwin other other",
    ]
