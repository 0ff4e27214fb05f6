"""An app that other sites' pages, or those without its token, cannot use."""

from collections.abc import Awaitable, Callable
from secrets import compare_digest
from traceback import clear_frames
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException

from tgg.core.base.errors import TggError

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def guarded_app(
    command: str,
    hosts: tuple[str, ...] | None = LOOPBACK_HOSTS,
    token: str = "",
    proxies: tuple[str, ...] = (),
    **options: Any,
) -> FastAPI:
    """With no `hosts`, it answers under any name. With a `token`, only paths under /TOKEN/.

    `proxies` are the public names of those that stand before it.
    """
    app = FastAPI(docs_url=None, redoc_url=None, **options)  # Those pages load others' scripts.

    @app.middleware("http")
    async def guard(request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_allowed(request, hosts, token, proxies):
            remedy = " Behind a proxy, start it with --allow-host NAME." * (not token)
            return PlainTextResponse(
                f"Open the whole address that tgg {command} printed when it last started.{remedy}",
                403,
            )
        response = await serve(request)
        response.headers.update(RESPONSE_HEADERS)
        return response

    @app.exception_handler(TggError)
    @app.exception_handler(OSError)
    @app.exception_handler(HTTPException)
    async def refuse(_request: Request, error: Exception) -> Response:
        """Each refusal is one message, under "error"."""
        clear_frames(error.__traceback__)  # Or they hold the body until a garbage collection.
        message = str(getattr(error, "detail", error)).encode(errors="backslashreplace").decode()
        return JSONResponse({"error": message}, getattr(error, "status_code", 400))

    return app


def _is_allowed(
    request: Request, hosts: tuple[str, ...] | None, token: str, proxies: tuple[str, ...]
) -> bool:
    """Another site's page shows in the origin or, if its name now points here, in the host."""
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    if hosts is not None and not _is_among(host, hosts + proxies):
        return False
    scheme, _, site = (f"http://{host}" if origin is None else origin).lower().partition("://")
    # A proxy may end TLS, and may put its own name for us in the host.
    if scheme not in ("http", "https") or not (site == host or site in proxies):
        return False
    if token:
        given, _, route = request.scope["path"][1:].partition("/")
        if not compare_digest(given.encode(errors="replace"), token.encode()):
            return False
        if not route:  # The page itself may be reached by a link, in a file or on any site.
            return True
    return request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def _is_among(host: str, names: tuple[str, ...]) -> bool:
    return host in names or host.rpartition(":")[0] in names
