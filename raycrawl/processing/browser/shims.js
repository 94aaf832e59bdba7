// This runs in every document before the page's own scripts, and in their world. It fits the page to a virtual clock,
// and tells page.py what the page has used. Safety does not rest on it: the browser has no network in any case.
(() => {
  const { setTimeout, clearTimeout, Promise, Proxy, Request, Response, URL } = window;
  const { apply, construct } = Reflect, { max } = Math;

  // `__raycrawl(name)` counts a use of something, and `__raycrawl()` gives the counts. All frames share one set.
  // The virtual clock runs on from page to page, so "setTime" gives each page the real time to start from.
  const virtualNow = Date.now;
  const elements = document.getElementsByTagName("*");
  let offset = 0, mostElements = 0;
  const counts = {
    __proto__: null,
    activity: 0, // This rises whenever something happens that may lead to more content.
    closedRoots: 0,
    databases: 0,
    frames: 0,
    tasks: 0, // These are the ones that have not ended yet.
    workers: 0,
    endedWorkers: 0,
    errors: 0, // These last three may explain why a page stays empty.
    reloads: 0,
    sockets: 0,
  };
  let count = (name, step = 1) => {
    if (name in counts) return void (counts[name] += step === 1 ? 1 : -1);
    if (name === "setTime") return void (offset = step - virtualNow());
    if (name === "offset") return offset;
    finishAnimations();
    if (elements.length > mostElements) counts.activity++;
    mostElements = max(mostElements, elements.length);
    return { __proto__: null, ...counts };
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
  around(Date, "now", (now) => now() + skew() + count("offset"));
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
  delete Document.prototype.startViewTransition; // It would hold back all frames until the clock had run.

  // Animations run in real time, and a page may wait for one to end before it shows the next thing.
  // To find them, all styles must be worked out. So CSS animations count only on a page as small as a splash screen.
  const getAnimations = Document.prototype.getAnimations.bind(document);
  let hasScriptedAnimations = false;
  around(Element.prototype, "animate", (animate) => ((hasScriptedAnimations = true), animate()));
  function finishAnimations() {
    if (!hasScriptedAnimations && elements.length > 100) return;
    const animations = getAnimations();
    for (let index = 0; index < animations.length; index++) {
      const animation = animations[index];
      try {
        if (animation.playState !== "running") continue;
        animation.finish();
        count("frames");
        count("activity");
      } catch {
        // An endless animation cannot be finished.
      }
    }
  }

  // The tab is hidden to save drawing it, but a page that knew would put off its work.
  for (const [name, value] of [["hidden", false], ["visibilityState", "visible"]]) {
    Object.defineProperty(Document.prototype, name, { get: () => value });
  }
  around(Document.prototype, "hasFocus", () => true);
  const hide = (event) => event.isTrusted && !(event.target instanceof Element) && event.stopImmediatePropagation();
  for (const type of ["visibilitychange", "focus", "blur"]) addEventListener(type, hide, true);

  // No image is loaded, but a page may wait for one that it has preloaded.
  const source = Object.getOwnPropertyDescriptor(HTMLImageElement.prototype, "src");
  wrap(source, "set", {
    apply(set, image, args) {
      apply(set, image, args);
      if (!/^data:/.test(args[0])) setTimeout(() => image.dispatchEvent(new Event("load")), 100);
    },
  });
  Object.defineProperty(HTMLImageElement.prototype, "src", source);
  around(HTMLImageElement.prototype, "decode", () => Promise.resolve());

  // These work on other threads or in other processes, and the virtual clock does not wait for them.
  wrap(window, "Worker", {
    construct(...args) {
      const worker = construct(...args);
      count("workers");
      count("activity");
      worker.addEventListener("message", () => count("activity"));
      worker.addEventListener("error", () => count("endedWorkers"));
      return worker;
    },
  });
  around(Worker.prototype, "postMessage", (post) => (count("activity"), post()));
  around(Worker.prototype, "terminate", (terminate) => (count("endedWorkers"), terminate()));
  const awaited = (start) => {
    const promise = start();
    count("tasks");
    return promise.finally(() => (count("tasks", -1), count("activity")));
  };
  for (const [owner, names] of [
    [window.WebAssembly, "compile compileStreaming instantiate instantiateStreaming"],
    [window.SubtleCrypto?.prototype, "decrypt deriveBits deriveKey digest encrypt generateKey importKey sign verify"],
    [Blob.prototype, "arrayBuffer bytes text"],
    [window.CacheStorage?.prototype, "delete has keys match open"],
    [window.Cache?.prototype, "delete keys match matchAll put"],
    [IDBFactory.prototype, "databases"],
    [window.CookieStore?.prototype, "delete get getAll set"],
    [window.LockManager?.prototype, "query"],
    [window.Permissions?.prototype, "query"],
    [window.ServiceWorkerContainer?.prototype, "getRegistration getRegistrations"],
    [window.StorageManager?.prototype, "estimate persisted"],
  ]) {
    for (const name of names.split(" ")) around(owner, name, awaited);
  }
  // A lock may be held for ever, so what is awaited is a query, which the browser answers after the request.
  around(window.LockManager?.prototype, "request", (request) => {
    const held = request();
    navigator.locks.query();
    return held;
  });
  const awaitedUntil = (success, failure) => (start) => {
    const target = start();
    awaited(() => new Promise((end) => [success, failure].forEach((type) => target.addEventListener(type, end))));
    return target;
  };
  around(IDBFactory.prototype, "open", awaitedUntil("success", "error"));
  around(IDBDatabase.prototype, "transaction", awaitedUntil("complete", "abort"));
  const stored = (open) => (count("databases"), open());
  around(IDBFactory.prototype, "open", stored);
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

  for (const type of ["error", "unhandledrejection"]) addEventListener(type, () => count("errors"));
  for (const name of ["WebSocket", "EventSource"]) {
    wrap(window, name, { construct: (...args) => (count("sockets"), construct(...args)) });
  }
  // The browser's own refusal comes in real time, which is too late for a page that falls back on a default place.
  for (const name of ["getCurrentPosition", "watchPosition"]) {
    const denied = { code: 1, PERMISSION_DENIED: 1, message: "User denied Geolocation" };
    around(Geolocation.prototype, name, (_, [, onError]) => setTimeout(() => onError?.(denied)));
  }

  // Interception cannot tell a report that is posted with `keepalive` from any other fetch.
  around(window, "fetch", (fetch, [resource, options]) => {
    const setting = (name) => options?.[name] ?? (resource instanceof Request ? resource[name] : undefined);
    const isReport = setting("keepalive") && !/^GET$/i.test(setting("method") ?? "GET");
    return isReport ? Promise.resolve(new Response(null, { status: 204 })) : fetch();
  });
  around(Navigator.prototype, "sendBeacon", () => true);
  around(window.ServiceWorkerContainer?.prototype, "register", () =>
    Promise.reject(new DOMException("Service workers are turned off.", "SecurityError")),
  );
  around(window, "open", (open, [, target]) => (/^_(self|top|parent)$/.test(target) ? open() : null));
  for (const name of ["print", "close"]) around(window, name, () => {});
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "fetchLater"]) {
    delete window[name];
  }

  // A navigation stops the parser as it starts. So one that will not count as a redirect is cancelled before that.
  around(HTMLFormElement.prototype, "submit", () => {});
  addEventListener("submit", (event) => event.target.method === "dialog" || event.preventDefault());
  const FILE = /\.(zip|t?gz|tar|bz2|xz|7z|rar|exe|msi|dmg|pkg|deb|rpm|apk|iso|jar|bin|pdf|csv|epub|docx?|xlsx?)$/i;
  const hasContent = () => document.body?.innerText.trim().length > 40; // This is more than a "Redirecting…".
  const hasDelayedRefresh = () => parseFloat(document.querySelector("meta[http-equiv=refresh i]")?.content) > 0;
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.destination.sameDocument) return;
    const url = new URL(event.destination.url);
    const isSame = url.href.split("#")[0] === location.href.split("#")[0];
    const isNoPage = top === window && (isSame || !/^https?:$/.test(url.protocol));
    // A browser follows a download link to another origin as if it were a plain link.
    const isDownload = event.downloadRequest !== null || event.sourceElement?.hasAttribute("download");
    if (isNoPage && isSame) count("reloads");
    if (isNoPage || isDownload) {
      event.preventDefault();
    } else if (top === window && (FILE.test(url.pathname) || hasDelayedRefresh()) && hasContent()) {
      // A visitor is meant to read such a page, so it is kept, with a link in place of the navigation.
      event.preventDefault();
      document.body.append(Object.assign(document.createElement("a"), { href: url }));
    }
  });
})();
