import os

import pytest

from tests.mqtt.helpers import ROOMY
from tests.support.programs import mosquitto, program


@pytest.fixture(params=["system", "2.0.20"])
def executable(request):
    """Debian's Mosquitto widens its window by itself, which hides a throttle that 2.0.20 shows."""
    if request.param == "system":
        return program("mosquitto")
    return os.environ.get("MOSQUITTO_2_0_20") or pytest.skip("MOSQUITTO_2_0_20 does not name Mosquitto 2.0.20")


@pytest.fixture
def port(tmp_path):
    with mosquitto(tmp_path, settings=ROOMY) as broker:
        yield broker.port
