"""Runs reader.js on a page, in an isolated world."""

import asyncio
from importlib.resources import files
from typing import Any

from raycrawl.processing.browser.devtools import Message
from raycrawl.processing.browser.tab import Tab

_SOURCE = files(__package__).joinpath("reader.js").read_text()
_TREE_DEPTH = 40  # The browser cannot send a message that is nested much deeper.
_WALK_THE_DOM = ("matches", "read", "scroll", "size")
_WAIT_FOR_FRAMES = ("frame", "scroll")


class PageFailed(Exception):
    """The page cannot be rendered, for the reason in the message."""


class DomReader:
    """Reads the document that is in a tab now. The next document needs a new reader."""

    def __init__(self, tab: Tab) -> None:
        self.may_have_closed_roots = False  # The search for them is slow, so it is made only if this is set.
        self._tab = tab
        self._world: int | None = None

    async def run(self, action: str, argument: Any = None) -> Any:
        """Run one of the actions of reader.js, and return its result."""
        if self._world is None:
            world = {"frameId": self._tab.main_frame, "worldName": "raycrawl"}
            self._world = (await self._tab.call("Page.createIsolatedWorld", world))["executionContextId"]
        roots = await self._closed_roots() if self.may_have_closed_roots and action in _WALK_THE_DOM else []
        needs_frames = action in _WAIT_FOR_FRAMES
        call = {
            "functionDeclaration": _SOURCE,
            "executionContextId": self._world,
            "arguments": [{"value": action}, {"value": argument}, *roots],
            "returnByValue": True,
            "awaitPromise": needs_frames,
        }
        if needs_frames:
            self._tab.set_drawing(True)
        try:
            reply = await self._tab.call("Runtime.callFunctionOn", call)
        finally:
            if needs_frames:
                self._tab.set_drawing(False)
        if "exceptionDetails" in reply:
            cause = reply["result"].get("className", "an error")
            raise PageFailed(f"the DOM could not be read ({cause} in {action})")
        return reply["result"].get("value")

    async def _closed_roots(self) -> list[Message]:
        """The closed shadow roots of the page and its frames, as arguments for reader.js."""
        roots = []
        nodes = [(await self._tab.call("DOM.getDocument", {"depth": 0}))["root"]]
        self._tab.send("DOM.disable")
        while nodes:
            node = nodes.pop()
            name = {"backendNodeId": node["backendNodeId"]}
            if node.get("childNodeCount") and "children" not in node:
                described = await self._tab.call("DOM.describeNode", {**name, "depth": _TREE_DEPTH, "pierce": True})
                node = described["node"]
            if node.get("shadowRootType") == "closed":
                roots.append({**name, "executionContextId": self._world})
            nodes += node.get("children", [])
            nodes += [root for root in node.get("shadowRoots", []) if root["shadowRootType"] != "user-agent"]
            if "contentDocument" in node:
                nodes.append(node["contentDocument"])
        replies = await asyncio.gather(*(self._tab.call("DOM.resolveNode", root) for root in roots))
        return [{"objectId": reply["object"]["objectId"]} for reply in replies if "objectId" in reply["object"]]
