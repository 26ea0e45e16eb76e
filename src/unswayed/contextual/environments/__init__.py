"""Contextual environments."""

from unswayed.contextual.environments.base import Environment, Scene
from unswayed.contextual.environments.classification import Classification
from unswayed.contextual.environments.linear import Linear, Uniform
from unswayed.contextual.environments.routing import Routing

__all__ = ["Classification", "Environment", "Linear", "Routing", "Scene", "Uniform"]
