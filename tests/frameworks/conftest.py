import importlib.util

import pytest
from pages import ROOT


@pytest.fixture(scope="session")
def example():
    """Loads a script of examples/ by its name."""

    def load(name):
        spec = importlib.util.spec_from_file_location(name, ROOT / "examples" / f"{name}.py")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    return load
