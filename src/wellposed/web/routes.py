"""The addresses that the page calls. Each call about a visit is answered with the whole of its state."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wellposed.errors import InputError
from wellposed.io.files import atomic
from wellposed.web.files import LARGEST_FILE
from wellposed.web.forms import Form
from wellposed.web.guard import Guard
from wellposed.web.messages import for_visitor
from wellposed.web.tabs.tab import Tab
from wellposed.web.visits import Visit, Visits

STATIC = Path(__file__).with_name("static")
LONGEST_CALL = 1_000_000  # bytes


def application(visits: Visits) -> Starlette:
    routes = [
        Route("/api/reading", _reading, methods=["POST"]),
        Route("/api/visits", _begin, methods=["POST"]),
        Route("/api/models", _models),
        Route("/api/visits/{visit}", _state),
        Route("/api/visits/{visit}", _end, methods=["DELETE"]),
        Route("/api/visits/{visit}/next", _next_state),
        Route("/api/visits/{visit}/leave", _leave, methods=["POST"]),
        Route("/api/visits/{visit}/files/{file}", _file),
        Route("/api/visits/{visit}/{tab}/{action}", _act, methods=["POST"]),
        Route("/api/visits/{visit}/{tab}/{action}", _upload, methods=["PUT"], max_body_size=LARGEST_FILE),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(Guard)],
        exception_handlers={ClientDisconnect: lambda request, error: Response(status_code=400)},
        max_body_size=LONGEST_CALL,
    )
    app.state.visits = visits
    return app


def _models(request: Request) -> Response:
    return JSONResponse(request.app.state.visits.models.view)


async def _reading(request: Request) -> Response:
    """How a text would be read, while it is typed."""
    form = await _form(request)
    try:
        return JSONResponse(
            {"reading": await run_in_threadpool(request.app.state.visits.models.reading, form)}
        )
    except InputError as error:
        return JSONResponse({"problem": for_visitor(str(error))})


def _begin(request: Request) -> Response:
    return JSONResponse(request.app.state.visits.begin().view())


def _state(request: Request) -> Response:
    return JSONResponse(_visit(request).view())


def _next_state(request: Request) -> Response:
    return JSONResponse(_visit(request).next_view())


def _end(request: Request) -> Response:
    request.app.state.visits.end(_visit(request))
    return JSONResponse({})


def _leave(request: Request) -> Response:
    _visit(request).presence.leave()
    return JSONResponse({})


def _file(request: Request) -> Response:
    path = _visit(request).files.shared.get(request.path_params["file"])
    if path is None:
        raise HTTPException(404)
    # As a download, so that no upload is ever opened as a page. An <img> shows it all the same.
    return FileResponse(path, filename=path.name)


async def _act(request: Request) -> Response:
    tab = _tab(request)
    action = tab.actions.get(request.path_params["action"])
    if action is None:
        raise HTTPException(404)
    await run_in_threadpool(tab.act, action, await _form(request))
    return await run_in_threadpool(_state, request)


async def _upload(request: Request) -> Response:
    tab = _tab(request)
    receiver = tab.receivers.get(request.path_params["action"])
    if receiver is None:
        raise HTTPException(404)
    path = tab.files.new(request.query_params.get("name", ""))
    with atomic(path) as partial, partial.open("wb") as file:
        async for piece in request.stream():
            file.write(piece)
    await run_in_threadpool(tab.receive, receiver, path)
    return await run_in_threadpool(_state, request)


async def _form(request: Request) -> Form:
    try:
        return Form(dict(await request.json()))
    except ValueError, TypeError, RecursionError:
        raise HTTPException(400, "The body must be a JSON object.") from None


def _visit(request: Request) -> Visit:
    visit = request.app.state.visits.find(request.path_params["visit"])
    if visit is None:
        raise HTTPException(410, "This visit has ended.")
    return visit


def _tab(request: Request) -> Tab:
    tab = _visit(request).tabs.get(request.path_params["tab"])
    if tab is None:
        raise HTTPException(404)
    return tab
