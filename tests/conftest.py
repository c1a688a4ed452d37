import pytest
from hypothesis import HealthCheck, settings

from fastdr.runtime import compiled

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")


@pytest.fixture(params=compiled.SUPPORTED)
def every_build(request):
    """Run a test on each compiled module that this CPU supports."""
    before = compiled.instruction_set
    compiled.use(request.param)
    yield
    compiled.use(before)
