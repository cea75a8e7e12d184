"""Read a list page by page. The next page is requested as soon as the first bytes of the last one arrive."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.rest_client import HeadCallback
from kubectl_quota.sources.object_decoder import decode_reply

type FetchPage = Callable[[str, HeadCallback], bytes]
"""Returns the page at a continue token."""

# The API server writes the metadata of a built-in list before its items.
_LEADING_TOKEN = re.compile(rb'[^\[]{0,1000}?"continue":"([-\w=]+)"')


class _ListMetadata(msgspec.Struct):
    continue_token: str = msgspec.field(default="", name="continue")


class _Page[T](msgspec.Struct):
    items: list[T] | None
    metadata: _ListMetadata = msgspec.field(default_factory=_ListMetadata)


class _PageRequest:
    """The request for the page at `token`, which runs in `executor`."""

    def __init__(self, executor: Executor, fetch_page: FetchPage, token: str) -> None:
        self.token = token
        self._heads = heads = SimpleQueue[bytes]()
        self.reply = executor.submit(fetch_page, token, heads.put)
        self.reply.add_done_callback(lambda _: heads.put(b""))  # a failed request has no head

    def wait_for_next_token(self) -> str:
        """Return the continue token if the first bytes of the page have it, and else ""."""
        match = _LEADING_TOKEN.prefixmatch(self._heads.get())
        return match[1].decode() if match else ""


def read_pages(fetch_page: FetchPage, item_type: Any, description: str, first_only: bool = False) -> Iterator[Any]:
    """Yield the items, as `item_type`, of the list whose pages `fetch_page` returns."""
    executor, seen_tokens = ThreadPoolExecutor(2), set()
    request_page = partial(_PageRequest, executor, fetch_page)
    try:
        request = request_page("")
        while True:
            token = "" if first_only else request.wait_for_next_token()
            following = request_page(token) if token else None
            page: _Page[Any] = decode_reply(_Page[item_type], request.reply.result(), description)
            del request  # it references the reply
            yield from page.items or ()
            token = page.metadata.continue_token
            if first_only or not token:
                return
            if token in seen_tokens:
                raise PluginError(f"the server's {description} never ends: it sends the same page again")
            seen_tokens.add(token)
            request = following if following and following.token == token else request_page(token)
    finally:
        executor.shutdown(wait=False)
