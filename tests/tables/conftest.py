from functools import partial

import pytest

from tests.support.tables import Table


@pytest.fixture
def read(tmp_path):
    return partial(Table, tmp_path)
