from coord.worker.environment import JobEnvironment as Site
from coord.worker.environment import copy_client as like

__all__ = ["Site", "like"]
