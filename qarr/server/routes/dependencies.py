"""The dependency through which a route receives the service."""

from typing import Annotated

from fastapi import Depends, Request

from qarr.server.service import Service


async def _get_service(request: Request) -> Service:
    return request.app.state.service


ServiceDependency = Annotated[Service, Depends(_get_service)]
