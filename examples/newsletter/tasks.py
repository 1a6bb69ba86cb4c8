"""The jobs. Every shop is a tenant, and all of them share one mail provider."""

import asyncio
import logging

import coord

PROVIDER = coord.Rate("mail-provider", limit=20, per=1)

log = logging.getLogger("newsletter")


@coord.task(tenant="{shop}", lock="campaigns:{shop}")
def send_campaign(shop: str, subject: str, recipients: list[str]) -> coord.Group[dict[str, int]]:
    """It keeps its lock until the group has ended, so a shop's campaigns go out one after another."""
    return coord.Group((send_mail.call(address, subject) for address in recipients), then=summarise.call())


@coord.task(needs=[PROVIDER], retries=3)
async def send_mail(address: str, subject: str) -> bool:
    """It inherits the campaign's tenant. False if the mail bounced."""
    await asyncio.sleep(0.05)  # the call to the provider goes here
    log.info("sent %r to %s", subject, address)
    return not address.endswith(".invalid")


@coord.task
def summarise() -> dict[str, int]:
    delivered = [child.result() for child in coord.current_job().children]
    return {"delivered": delivered.count(True), "bounced": delivered.count(False)}
