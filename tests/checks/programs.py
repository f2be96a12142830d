from pathlib import Path

from tests.template.runtimes import _from_conda_forge as from_conda_forge

__all__ = ["CACHE_GO", "from_conda_forge"]

CACHE_GO = Path(__file__).with_name("cache.go").read_text()
