"""Work that runs side by side and ends together."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from backends.system.process import to_the_end

T = TypeVar("T")


async def together(*jobs: Awaitable[T]) -> list[T]:
    """Like gather, but a failure or a cancellation ends the others, and waits until they are gone."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    if not tasks:
        return []
    try:
        done, _pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in tasks:
            if task in done:
                task.result()
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await to_the_end(asyncio.gather(*tasks, return_exceptions=True))
