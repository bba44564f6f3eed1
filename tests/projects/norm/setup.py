"""Leaves all compiling to `f2py -c`, as many older projects do."""

import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithF2py(build_ext):
    def build_extension(self, extension):
        f2py = [sys.executable, "-m", "numpy.f2py", "-c", "norm.f90", "-m", "norm", "--dep", "openblas"]
        subprocess.run(f2py, check=True)
        target = Path(self.get_ext_fullpath("norm"))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(next(Path().glob("norm.*.so")), target)


setup(py_modules=[], ext_modules=[Extension("norm", [])], cmdclass={"build_ext": BuildWithF2py})
