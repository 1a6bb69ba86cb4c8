"""How full a resource or a tenant is, in words."""

from coord.flows.snapshot import PeriodInfo, ResourceInfo, TenantInfo


def _level(info: ResourceInfo | PeriodInfo, period: str = "") -> str:
    if info.limit is None:
        return ""
    return f"{info.used:,} of {info.limit:,}{period}" + " (set by an operator)" * (info.override is not None)


def of_period(period: PeriodInfo) -> str:
    debt = f", with a debt of {period.debt:,}" if period.debt else ""
    return _level(period, f" in {period.per:,g} s") + debt


def of_resource(info: ResourceInfo) -> str:
    """Empty for a lock, and for what nobody has stated a limit of."""
    levels = [of_period(period) for period in info.periods] or [_level(info) * (info.kind != "lock")]
    return " and ".join(f"at {level}" for level in levels if level)


def of_tenant(tenant: TenantInfo) -> str:
    return f"weight {tenant.weight:g}, {tenant.running:,} running, {tenant.waiting:,} waiting"
