import platform
import subprocess
import sys

from felloe.tools.scripts import script_text
from tests.support.plain import write_files

ASK = "import os, platform, sys; print(sys.platform, platform.machine(), os.uname().machine, os.name)\n"


def test_the_project_is_told_of_the_target_and_its_tools_of_this_machine(tmp_path):
    answers = {"system": "Darwin", "machine": "other"}
    settings = {"include": "/headers", "variables": {"SOABI": "abi"}, "project": [str(tmp_path / "source")]}
    settings |= {"os_name": "nt", "asked": str(tmp_path / "asked")}
    config = "import sysconfig; print(sysconfig.get_path('include'), sysconfig.get_config_var('SOABI'))"
    files = {
        "site/target.py": script_text("target_python", sys_platform="darwin", answers=answers, **settings),
        "site/tool.py": f"import kit.platform, kit.more\n{ASK}{config}",
        "site/kit/platform.py": "",
        "site/kit/more/__init__.py": "",
        "source/setup.py": f"import sys; sys.path.append('site'); import target, tool\n{ASK}",
    }
    write_files(tmp_path, files)
    assert subprocess.check_output([sys.executable, "source/setup.py"], text=True).splitlines() == [
        f"{sys.platform} {platform.machine()} {platform.machine()} posix",
        "/headers abi",
        "darwin other other nt",
    ]
    assert (tmp_path / "asked").exists()
