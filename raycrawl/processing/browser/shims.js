// This runs in every document before the page's own scripts, and in their world. It fits the page to a virtual clock,
// and tells page.py what the page has used. Safety does not rest on it: the browser has no network in any case.
(() => {
  const { setTimeout, clearTimeout, Promise, Proxy, Request, Response, URL } = window;
  const { apply, construct } = Reflect;

  // `__raycrawl(name)` counts a use of something, and `__raycrawl()` gives the counts. Frames count in the top document.
  const counts = { __proto__: null, frames: 0, workers: 0, tasks: 0, closedRoots: 0, databases: 0, activity: 0 };
  let count = (name, step = 1) => {
    if (name === undefined) return { ...counts };
    if (name in counts) counts[name] += step === 1 ? 1 : -1;
  };
  try {
    if (top !== window) count = top.__raycrawl ?? count;
  } catch {
    // A sandboxed frame cannot reach the top document, and it is not read either.
  }
  Object.defineProperty(window, "__raycrawl", { value: count });

  const wrap = (owner, name, traps) => {
    if (owner?.[name]) owner[name] = new Proxy(owner[name], traps);
  };
  const around = (owner, name, call) =>
    wrap(owner, name, { apply: (target, self, args) => call(() => apply(target, self, args), args) });

  // Real frames and idle periods come in real time, so timers stand in for them. An animation that goes on is slowed.
  let frameCallbacks = new Map(), lastHandle = 0, frameNumber = 0, isFrameDue = false;
  const runFrame = () => {
    isFrameDue = false;
    const time = performance.now();
    for (const [handle, callback] of [...frameCallbacks]) {
      try {
        if (frameCallbacks.delete(handle)) callback(time);
      } catch (error) {
        reportError(error);
      }
    }
  };
  around(window, "requestAnimationFrame", (_, [callback]) => {
    if (!isFrameDue) setTimeout(runFrame, ++frameNumber <= 200 ? 16 : 100);
    isFrameDue = true;
    frameCallbacks.set(++lastHandle, callback);
    return lastHandle;
  });
  around(window, "cancelAnimationFrame", (_, [handle]) => void frameCallbacks.delete(handle));
  window.webkitRequestAnimationFrame = requestAnimationFrame;
  window.webkitCancelAnimationFrame = cancelAnimationFrame;
  around(window, "requestIdleCallback", (_, [callback]) =>
    setTimeout(() => {
      let left = 50;
      callback({ didTimeout: false, timeRemaining: () => Math.max(0, (left -= 0.1)) });
    }, 20),
  );
  around(window, "cancelIdleCallback", (_, [handle]) => clearTimeout(handle));

  // The virtual clock stands still while a script runs, so a script that waits for it in a loop would never end.
  let readings = 0;
  const skew = () => Math.floor(++readings / 2000);
  around(Date, "now", (now) => now() + skew());
  around(Performance.prototype, "now", (now) => now() + skew());
  wrap(window, "Date", { construct: (date, args, kind) => construct(date, args.length ? args : [date.now()], kind) });
  Date.prototype.constructor = Date;

  // These need real frames.
  for (const name of ["IntersectionObserver", "ResizeObserver"]) {
    wrap(window, name, {
      construct(observer, [callback, ...options], kind) {
        const counted = function (...args) {
          count("activity");
          return apply(callback, this, args);
        };
        return construct(observer, [counted, ...options], kind);
      },
    });
    around(window[name].prototype, "observe", (observe) => (count("frames"), count("activity"), observe()));
  }
  around(Document.prototype, "startViewTransition", (start) => (count("frames"), count("activity"), start()));

  // These work on other threads or in other processes, and the virtual clock does not wait for them.
  wrap(window, "Worker", {
    construct(...args) {
      const worker = construct(...args);
      count("workers");
      count("activity");
      worker.addEventListener("message", () => count("activity"));
      return worker;
    },
  });
  around(Worker.prototype, "postMessage", (post) => (count("activity"), post()));
  const awaited = (start) => {
    const promise = start();
    count("tasks");
    return promise.finally(() => (count("tasks", -1), count("activity")));
  };
  for (const [owner, names] of [
    [window.WebAssembly, "compile compileStreaming instantiate instantiateStreaming"],
    [window.SubtleCrypto?.prototype, "decrypt deriveBits deriveKey digest encrypt generateKey importKey sign verify"],
    [Blob.prototype, "arrayBuffer bytes text"],
  ]) {
    for (const name of names.split(" ")) around(owner, name, awaited);
  }
  const stored = (open) => (count("databases"), count("activity"), open());
  around(IDBFactory.prototype, "open", stored);
  around(IDBDatabase.prototype, "transaction", stored);
  around(window.CacheStorage?.prototype, "open", stored);
  around(window.StorageManager?.prototype, "getDirectory", stored);

  around(Element.prototype, "attachShadow", (attach) => {
    const root = attach();
    if (root.mode === "closed") count("closedRoots");
    return root;
  });
  for (const owner of [Element.prototype, ShadowRoot.prototype]) {
    around(owner, "setHTMLUnsafe", (set) => (count("closedRoots"), set()));
  }

  // Interception cannot tell a report that is sent with `keepalive` from any other fetch.
  around(window, "fetch", (fetch, [resource, options]) => {
    const isReport = options?.keepalive ?? (resource instanceof Request && resource.keepalive);
    return isReport ? Promise.resolve(new Response(null, { status: 204 })) : fetch();
  });
  around(Navigator.prototype, "sendBeacon", () => true);
  around(window.ServiceWorkerContainer?.prototype, "register", () =>
    Promise.reject(new DOMException("Service workers are turned off.", "SecurityError")),
  );
  around(window, "open", (open, [, target]) => (/^_(self|top|parent)$/.test(target) ? open() : null));
  for (const name of ["print", "close"]) around(window, name, () => {});
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "fetchLater"]) delete window[name];

  // A navigation stops the parser as it starts. So one that will not count as a redirect is cancelled before that.
  around(HTMLFormElement.prototype, "submit", () => {});
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.destination.sameDocument) return;
    const url = new URL(event.destination.url);
    const isForm = event.formData || event.sourceElement?.form || event.sourceElement instanceof HTMLFormElement;
    const isSame = url.href.split("#")[0] === location.href.split("#")[0];
    const isNoPage = top === window && (isSame || !/^https?:$/.test(url.protocol));
    if (isForm || isNoPage || event.downloadRequest !== null) event.preventDefault();
  });
})();
