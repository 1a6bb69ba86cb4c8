"""The kinds of random history."""

from tests.model.hold_steps import Holds, Nested, Rates
from tests.model.job_steps import Jobs, Tenants, Trees


class Contended(Nested, Jobs):
    """Clients and jobs on the same resources."""


class Everything(Nested, Rates, Tenants, Trees):
    pass


KINDS = Holds, Nested, Rates, Jobs, Contended, Tenants, Trees, Everything
