"""The application factory."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from .repository import DuplicateError, NotFoundError
from .routes import router


def create_app(database: str | Path = "bookmarks.db") -> FastAPI:
    app = FastAPI(title="Bookmarks")
    app.state.database = database
    app.include_router(router)

    @app.exception_handler(NotFoundError)
    def not_found(request: Request, error: NotFoundError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status_code=404)

    @app.exception_handler(DuplicateError)
    def duplicate(request: Request, error: DuplicateError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status_code=409)

    return app
