"""Servers of the official Python SDK on loopback, with a record of each request to them."""

import json
import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.requests import Request
from starlette.responses import JSONResponse

from binary import eventually


@contextmanager
def hosting(app):
    """Serves an ASGI application, and gives the address of its endpoint."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app, interface="asgi3", log_level="critical", timeout_graceful_shutdown=0
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        server.should_exit = True
        thread.join()


class Shop:
    """Sells things. `intercept(request, message)` may answer in the SDK's place."""

    CONTRACTS = """
    tools.stock.effects = ["read"]
    tools.whoami.effects = ["read"]
    tools.order = { effects = ["write"], fixed_target = true }
    """

    def __init__(self, era):
        self.era = era
        self.orders = []
        self.version = 1
        self.requests = []
        self.intercept = lambda _request, _message: None
        self.loses_answers = False
        server = MCPServer("shop", log_level="CRITICAL")

        @server.tool()
        async def stock(item: str, context: Context) -> str:
            await context.report_progress(1, 2)
            return f"3 of {item}"

        @server.tool()
        def order(item: str) -> str:
            self.orders.append(item)
            return "ordered"

        @server.tool()
        def look(item: str) -> dict[str, str | int]:
            return {"item": item, "version": self.version}

        @server.tool()
        def scrap(item: str) -> str:
            self.orders.append(f"no {item}")
            return "scrapped"

        @server.tool()
        def whoami(context: Context) -> str:
            return f"you sent {context.headers.get('authorization')}"

        self._app = server.streamable_http_app()

    def header(self, name):
        """Each value that this header has had."""
        return {headers.get(name) for headers, _ in self.requests}

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        message = json.loads(body or "{}")
        self.requests.append((dict(request.headers), message))
        answer = self.intercept(request, message)
        if not answer and self.era == "legacy" and message.get("method") == "server/discover":
            error = {"code": -32000, "message": "Bad Request: no session"}
            answer = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
        if answer:
            return await answer(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        async def blank(event):
            await send(event | {"body": b""} if "body" in event else event)

        is_lost = self.loses_answers and message.get("method") == "tools/call"
        return await self._app(scope, replay, blank if is_lost else send)
