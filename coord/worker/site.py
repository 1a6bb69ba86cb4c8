from coord.worker.environment import JobEnvironment as Site

__all__ = ["Site"]
