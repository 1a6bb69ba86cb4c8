"""The HTTP API, with coord's console under /coord/."""

import os

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from tasks import send_campaign

import coord
from coord.console import Console

client = coord.aio.Client()


async def start_campaign(request: Request) -> JSONResponse:
    try:
        body = await request.json()
        subject, recipients = body["subject"], body["recipients"]
        if not isinstance(recipients, list) or not all(isinstance(text, str) for text in [subject, *recipients]):
            raise TypeError
    except ValueError, TypeError, KeyError:
        raise HTTPException(400, 'expected JSON such as {"subject": "Hi", "recipients": ["a@example.com"]}') from None
    job = await client.enqueue(send_campaign.call(request.path_params["shop"], subject, recipients))
    return JSONResponse({"url": str(request.url_for("show_campaign", id=job.id))}, 202)


async def show_campaign(request: Request) -> JSONResponse:
    job = client.job(request.path_params["id"])
    try:
        info = await job.info()
        summary = await job.result(0) if info.status == "done" else None
    except coord.JobNotFound as error:
        raise HTTPException(404, str(error)) from None
    return JSONResponse({"status": info.status, "sent": info.progress.done if info.progress else 0, "summary": summary})


app = Starlette(
    routes=[
        Route("/shops/{shop}/campaigns", start_campaign, methods=["POST"]),
        Route("/campaigns/{id}", show_campaign),
        Mount("/coord", Console(coord.Client(), password=os.environ.get("COORD_MONITOR_PASSWORD"))),
    ]
)
