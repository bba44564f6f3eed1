import platform
import subprocess
import sys

from felloe.targets import WINDOWS_X86_64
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


def test_only_the_project_finds_what_sys_has_on_windows(tmp_path):
    settings = {"include": "", "variables": {}, "project": [str(tmp_path / "source")], "asked": ""}
    settings |= {"sys_platform": "win32", "os_name": "nt", "answers": WINDOWS_X86_64.python_answers("")}
    ask = "import sys; print('64 bit' in sys.version, getattr(sys, 'getwindowsversion', tuple)()[:2])\n"
    files = {
        "site/target.py": script_text("target_python", **settings),
        "site/tool.py": f"import kit.version\ndel kit.version\n{ask}",
        "site/kit/version.py": "",
        "source/setup.py": f"import sys; sys.path.append('site'); import target, tool\n{ask}",
    }
    write_files(tmp_path, files)
    said = subprocess.check_output([sys.executable, "source/setup.py"], text=True)
    assert said.splitlines() == ["False ()", "True (10, 0)"]
