from coord.worker.environment import JobEnvironment as Site
from coord.worker.environment import like

__all__ = ["Site", "like"]
