"""A tab, which shows the pages of one origin, one after another."""

from importlib.resources import files

from raycrawl.processing.browser.devtools import Connection, Listener, Message
from raycrawl.processing.browser.request_rules import fulfilment
from raycrawl.records.rendering import Response

_SHIMS = files(__package__).joinpath("shims.js").read_text()
VIEWPORT = {"width": 1280, "height": 1024}
_WINDOW = {"width": 200, "height": 200}  # In a smaller one, the full Chromium has no room for a page and draws nothing.


class Tab:
    """A tab has a browser context of its own, so it shares neither storage nor a process with any other.

    The process matters because a virtual clock belongs to a process, and so do a hang and a crash.
    """

    def __init__(self, connection: Connection, origin: str) -> None:
        self.connection, self.origin = connection, origin
        self.pages = 0  # This counts the pages that it has been given.
        self.main_frame = ""
        self.has_crashed = False
        self.listener: Listener | None = None  # The present page's events go here.
        self._context = self._session = ""
        self._window = 0

    async def open(self) -> None:
        call = self.connection.call
        self._context = (await call("Target.createBrowserContext"))["browserContextId"]
        context = {"browserContextId": self._context}
        self.connection.send("Browser.setDownloadBehavior", {"behavior": "deny", **context})
        target = await call("Target.createTarget", {"url": "about:blank", **_WINDOW, **context})
        self.main_frame = target["targetId"]
        self._session = (await call("Target.attachToTarget", {**target, "flatten": True}))["sessionId"]
        self.connection.listeners[self._session] = self._on_event
        self._window = (await self.call("Browser.getWindowForTarget"))["windowId"]
        self.set_drawing(False)
        self.send("Page.enable")
        self.send("Page.addScriptToEvaluateOnNewDocument", {"source": _SHIMS})
        # The page is laid out for the whole viewport, but it is drawn into a small window.
        metrics = {**VIEWPORT, "deviceScaleFactor": 1, "mobile": False, "dontSetVisibleSize": True}
        screen = {"screenWidth": VIEWPORT["width"], "screenHeight": VIEWPORT["height"]}
        self.send("Emulation.setDeviceMetricsOverride", metrics | screen)
        self.send("Target.setAutoAttach", {"autoAttach": True, "waitForDebuggerOnStart": False, "flatten": True})
        await self.call("Fetch.enable")

    def send(self, method: str, params: Message | None = None) -> None:
        self.connection.send(method, params, self._session)

    async def call(self, method: str, params: Message | None = None) -> Message:
        return await self.connection.call(method, params, self._session)

    def set_drawing(self, is_drawing: bool) -> None:
        """Turn frames on or off. They are off at first, which saves a third of a page's CPU time."""
        bounds = {"windowState": "normal" if is_drawing else "minimized"}
        self.connection.send("Browser.setWindowBounds", {"windowId": self._window, "bounds": bounds})

    def answer(self, paused: Message, response: Response | None) -> None:
        """Give the request of a `Fetch.requestPaused` event its response. With None, the request fails."""
        request = {"requestId": paused["requestId"]}
        if response is None or not 200 <= response.status <= 999:
            # A frame whose navigation is aborted keeps its document. Any other failure would give it an error page.
            reason = "Aborted" if paused["resourceType"] == "Document" else "Failed"
            self.send("Fetch.failRequest", request | {"errorReason": reason})
        else:
            self.send("Fetch.fulfillRequest", request | fulfilment(response))

    def close(self) -> None:
        """End the tab's process, even if it hangs, and drop all that it has stored."""
        self.connection.listeners.pop(self._session, None)
        if self._context:
            self.connection.send("Target.disposeBrowserContext", {"browserContextId": self._context})
            self._context = ""

    def _on_event(self, method: str, params: Message) -> None:
        if method == "Inspector.targetCrashed":
            self.has_crashed = True
        if method == "Page.javascriptDialogOpening":
            self.send("Page.handleJavaScriptDialog", {"accept": True})
        elif self.listener:
            self.listener(method, params)
        elif method == "Fetch.requestPaused":
            self.answer(params, None)
