"""The run folder. No other code knows its layout."""

from .folder import Manifest, RunFolder, State
from .model_folder import ModelFolder

__all__ = ["Manifest", "ModelFolder", "RunFolder", "State"]
