from tests.clustering.conftest import grangerd  # noqa: F401
