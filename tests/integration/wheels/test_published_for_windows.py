"""The Windows wheels of popular packages pass `check --strict`, and `repair` finds nothing to change."""

import pytest

from felloe.wheels.check.wheel import check_wheel
from tests.support.packed import members_of
from tests.support.published import published_wheel
from tests.support.repairing import repair, warnings_of

POPULAR = """
    aiohttp==3.14.5 bcrypt==5.1.0 cffi==2.1.1 charset-normalizer==3.5.3 cryptography==51.0.1 greenlet==3.5.6
    grpcio==1.86.1 h5py==3.16.0 lxml==6.2.1 markupsafe==3.0.4 matplotlib==3.11.2 numpy==2.6.0 pandas==3.1.2
    pillow==13.0.0 protobuf==7.37.1 psutil==7.2.2 psycopg2-binary==2.9.13 pyarrow==27.0.0
    pydantic-core==2.50.5 pyyaml==6.0.5 pyzmq==27.3.0 scikit-learn==1.10.0 scipy==1.18.1 shapely==2.2.0
"""


@pytest.mark.slow
@pytest.mark.parametrize("requirement", POPULAR.split())
def test_a_published_wheel_is_sound(requirement):
    wheel = published_wheel(requirement, "win_amd64", "3.13")
    assert check_wheel(wheel) == []
    repaired, said = warnings_of(repair, wheel)
    before, after = members_of(wheel), members_of(repaired.path)
    changed = [name for name in after if ".dist-info/" not in name and after[name] != before.get(name)]
    assert (repaired.path.name, changed, said) == (wheel.name, [], "")
