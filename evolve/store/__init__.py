"""The run folder. No other code knows its layout."""

from .folder import Manifest, RunFolder, State
from .model_folder import ModelFolder
from .population_folder import PopulationFolder
from .tested import Tested

__all__ = ["Manifest", "ModelFolder", "PopulationFolder", "RunFolder", "State", "Tested"]
