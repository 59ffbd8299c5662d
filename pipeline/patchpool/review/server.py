"""`patchpool review`: the page's addresses, served to this machine alone."""

import secrets
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from pydantic import BaseModel, NonNegativeInt, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from patchpool.engine.checking import did_you_mean
from patchpool.errors import PatchpoolError
from patchpool.photos.stamp import take_stock
from patchpool.project.params import dataset_settings, load_params
from patchpool.report.templates import fill
from patchpool.review.desk import Desk
from patchpool.review.guard import Guard
from patchpool.review.running import Run


class _Query(BaseModel):
    view: str
    label: str = ""
    start: NonNegativeInt = 0
    like: str = ""


class _Choices(BaseModel):
    choices: list[tuple[str, str, list[str]]]
    """Each is a photo, its new label, and the answers that the tab had shown for it."""
    undo: bool = False


def serve(classifier: str | None, port: int, opens_browser: bool) -> None:
    if classifier and classifier not in (known := load_params().get("classifiers") or {}):
        raise PatchpoolError(
            f"There is no classifier {classifier!r}.{did_you_mean(classifier, known)}"
        )
    take_stock(dataset_settings().place, fetch=True)
    try:
        door = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise PatchpoolError(
            f"Port {port} cannot be used ({error.strerror}). Name another."
        ) from None
    port, token, nonce = door.getsockname()[1], secrets.token_urlsafe(24), secrets.token_hex(16)
    app = Guard(_application(Desk(Path(), classifier), Run(Path()), nonce), port, token, nonce)
    print(f"The page is at {(address := f'http://127.0.0.1:{port}/?token={token}')}")
    print("Each label is saved at once, in reviewed.csv. Ctrl-C ends this.", flush=True)
    if opens_browser:
        webbrowser.open(address)
    config = uvicorn.Config(
        app, log_level="warning", lifespan="off", ws="none", proxy_headers=False
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([door])


def _application(desk: Desk, run: Run, nonce: str) -> Starlette:
    def page(request: Request) -> Response:
        return HTMLResponse(fill("review/page.html.j2", nonce=nonce))

    def state(request: Request) -> Response:
        progress = run.state()
        return JSONResponse({**desk.state(may_reload=not progress["isRunning"]), "run": progress})

    def photos(request: Request) -> Response:
        query = _Query.model_validate(dict(request.query_params))
        return JSONResponse(desk.collection.page(**query.model_dump()))

    def picture(request: Request) -> Response:
        jpeg = desk.picture(request.path_params["photo"], "large" in request.query_params)
        return Response(jpeg, 200, {"Cache-Control": "private, max-age=86400"}, "image/jpeg")

    async def decide(request: Request) -> Response:
        body = _Choices.model_validate_json(await request.body())
        await run.let_read_labels()
        decided = await run_in_threadpool(lambda: desk.collection.decide(body.choices, body.undo))
        return JSONResponse(decided)

    async def start(request: Request) -> Response:
        run.start()
        return JSONResponse(run.state())

    def sort(request: Request) -> Response:
        return JSONResponse(desk.sort())

    def explain(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 400)

    return Starlette(
        routes=[
            Route("/", page),
            Route("/state", state),
            Route("/photos", photos),
            Route("/pictures/{photo}", picture),
            Route("/decide", decide, methods=["POST"]),
            Route("/run", start, methods=["POST"]),
            Route("/sort", sort, methods=["POST"]),
        ],
        exception_handlers=dict.fromkeys([PatchpoolError, ValidationError, OSError], explain),
    )
