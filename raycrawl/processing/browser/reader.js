// This runs in an isolated world, which shares the page's DOM but none of its scripts' objects. reader.py calls it with
// the name of an action, its argument, and the page's closed shadow roots, which no script can find by itself.
function (action, argument, ...closedRoots) {
  // A form's fields hide its properties of the same name, even here. So properties are read through their prototypes.
  const getter = (type, name) => Function.call.bind(Object.getOwnPropertyDescriptor(type.prototype, name).get);
  const method = (type, name) => Function.call.bind(type.prototype[name]);
  const nodeType = getter(Node, "nodeType"), firstChild = getter(Node, "firstChild");
  const nextSibling = getter(Node, "nextSibling"), baseURI = getter(Node, "baseURI");
  const localName = getter(Element, "localName"), namespace = getter(Element, "namespaceURI");
  const openRoot = getter(Element, "shadowRoot"), attributeNames = method(Element, "getAttributeNames");
  const attribute = method(Element, "getAttribute"), attributes = getter(Element, "attributes");
  const outerHTML = getter(Element, "outerHTML");
  const words = (text) => new Set(text.split(" "));

  const HTML = "http://www.w3.org/1999/xhtml";
  const closedRootOf = new Map(closedRoots.map((root) => [root.host, root]));
  const shadowRoot = (element) => openRoot(element) ?? closedRootOf.get(element);
  const isFrame = (name) => name === "iframe" || name === "frame";

  /** Yields the document, its shadow roots and the documents of its same-origin frames, at any depth. */
  function* trees() {
    const found = [document];
    for (const tree of found) {
      yield tree;
      for (const element of tree.querySelectorAll("*")) {
        const inner = isFrame(localName(element)) ? element.contentDocument : shadowRoot(element);
        if (inner) found.push(inner);
      }
    }
  }

  const nextFrame = () => new Promise((resolve) => requestAnimationFrame(resolve));

  /** Returns the boxes that a user could scroll down. */
  function scrollers() {
    const found = [];
    for (const tree of trees()) {
      for (const element of tree.querySelectorAll("*")) {
        if (!(element.scrollHeight > element.clientHeight && element.clientHeight > 0)) continue;
        if (element === tree.scrollingElement || /auto|scroll/.test(getComputedStyle(element).overflowY)) {
          found.push(element);
        }
      }
    }
    return found;
  }

  /** Scrolls each box to its end, a screen at a time, so that what loads on the way comes into view too. */
  async function scroll() {
    const MAX_STEPS = 20;
    const boxes = scrollers().map((box) => {
      const end = box.scrollHeight - box.clientHeight;
      return { box, end, step: Math.max(box.clientHeight, (end - box.scrollTop) / MAX_STEPS), top: box.scrollTop };
    });
    // A list that is shorter than the screen cannot move, but it may still be waiting for the event.
    if (!boxes.some(({ box, top, end }) => box === document.scrollingElement && top < end)) {
      document.dispatchEvent(new Event("scroll", { bubbles: true }));
    }
    for (let moving = boxes; moving.length; moving = moving.filter(({ top, end }) => top < end)) {
      for (const one of moving) {
        one.top = Math.min(one.end, one.top + one.step);
        one.box.scrollTo({ top: one.top, behavior: "instant" });
      }
      await nextFrame();
    }
    await nextFrame();
  }

  /** Returns numbers of which one rises when a list grows. */
  function size() {
    let elements = 0;
    for (const tree of trees()) elements += tree.querySelectorAll("*").length;
    return [elements, scrollers().reduce((sum, box) => sum + box.scrollHeight, 0)];
  }

  /** Returns whether an element matches, or null if the selector is not valid. */
  function matches(selector) {
    try {
      for (const tree of trees()) if (tree.querySelector(selector)) return true;
      return false;
    } catch {
      return null;
    }
  }

  const VOID = words("area base basefont bgsound br col embed hr img input keygen link meta param source track wbr");
  const RAW_TEXT = words("script style xmp iframe noembed noframes");
  const ONLY_TEXT = words("title textarea");
  const DROPS_NEWLINE = words("pre textarea listing");
  // In a frame or a shadow tree these say nothing about the page, but a reader of the flattened HTML would think so.
  const METADATA = words("title meta base link");
  const NOT_FRAME_CONTENT = words("head script style");
  const STRUCTURE = words("html head body frameset");
  const URL_ATTRIBUTES = words("href src action formaction poster cite data xlink:href");
  const ENDS_COMMENT = /^-?>|--!?>/;
  const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;" };
  const escapeText = (text) => text.replace(/[&<>\r]/g, (character) => ESCAPES[character]);
  const escapeValue = (text) => text.replace(/[&<>"\r]/g, (character) => ESCAPES[character]);

  function children(parent) {
    const nodes = [];
    for (let node = firstChild(parent); node; node = nextSibling(node)) nodes.push(node);
    return nodes;
  }

  function absolute(reference, element) {
    try {
      return new URL(reference, baseURI(element)).href;
    } catch {
      return reference;
    }
  }

  function startTag(element, name, isInFrame) {
    let tag = "<" + name;
    for (const key of attributeNames(element)) {
      let value = attribute(element, key) ?? [...attributes(element)].find((one) => one.name === key).value;
      if (isInFrame && URL_ATTRIBUTES.has(key)) value = absolute(value, element);
      if (isInFrame && key === "srcset") {
        value = value.replace(/(^\s*|,\s+)([^\s,]\S*[^\s,])/g, (_, gap, url) => gap + absolute(url, element));
      }
      if (name === "meta" && key === "charset") value = "utf-8";
      if (name === "meta" && key === "content" && /^content-type$/i.test(element.httpEquiv)) {
        value = "text/html; charset=utf-8";
      }
      tag += ` ${key}="${escapeValue(value)}"`;
    }
    return tag + ">";
  }

  /** Returns the text of an element that has no escapes, changed only where it would move the element's end. */
  function rawText(name, text) {
    if (name !== "script") return text.replace(new RegExp(`</(?=${name})`, "gi"), "<\\/");
    if (/<script/i.test(text)) text = text.replaceAll("<!--", "\\u003C!--");
    return text.replace(/<\/(?=script)/gi, "<\\/");
  }

  /** Returns the nodes of the document that the browser's own serialiser would get wrong, with their ancestors. */
  function specialNodes() {
    const special = new Set(), parentNode = getter(Node, "parentNode");
    const add = (node) => {
      for (; node && !special.has(node); node = parentNode(node)) special.add(node);
    };
    const names = [...RAW_TEXT, ...ONLY_TEXT, ...DROPS_NEWLINE, "noscript, frame, frameset, plaintext, meta, template"];
    document.querySelectorAll(names.join()).forEach(add);
    const walker = document.createTreeWalker(document, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_COMMENT);
    for (let node; (node = walker.nextNode()); ) {
      if (node instanceof Comment ? ENDS_COMMENT.test(node.data) : shadowRoot(node)) add(node);
    }
    return special;
  }

  /** Returns the flattened DOM as HTML, or null if that has more than `limit` characters. */
  function serialise(limit) {
    let html = document.compatMode === "CSS1Compat" ? "<!DOCTYPE html>" : "";
    // The stack holds nodes, end tags, and the place to go back to after a frame, a shadow tree or a template. A
    // DOM can be too deep for recursion.
    const stack = children(document).reverse();
    const push = (nodes) => {
      for (let index = nodes.length; index--; ) stack.push(nodes[index]);
    };
    const special = document.contentType === "text/html" ? specialNodes() : null;
    const IN_PAGE = 0, IN_INNER_TREE = 1, IN_FRAME = 2;
    let place = IN_PAGE;
    const enter = (inner, parent) => {
      stack.push(place);
      place = Math.max(place, inner);
      push(children(parent));
    };
    while (stack.length && html.length <= limit) {
      const node = stack.pop();
      if (typeof node === "string") html += node;
      else if (typeof node === "number") place = node;
      else {
        const type = nodeType(node);
        if (type === Node.ELEMENT_NODE) writeElement(node);
        else if (type === Node.TEXT_NODE || type === Node.CDATA_SECTION_NODE) html += escapeText(node.data);
        else if (type === Node.COMMENT_NODE && !ENDS_COMMENT.test(node.data)) html += `<!--${node.data}-->`;
      }
    }
    return html.length <= limit ? html.toWellFormed() : null;

    function writeElement(element) {
      // The browser's own serialiser is several times faster, so it writes all that it can.
      if (place === IN_PAGE && special && !special.has(element)) return void (html += outerHTML(element));
      let name = localName(element);
      const isHtml = namespace(element) === HTML;
      if (name === "noscript" || (place === IN_FRAME && NOT_FRAME_CONTENT.has(name))) return;
      if (isHtml && place !== IN_PAGE && METADATA.has(name)) return;
      if (isHtml && name === "slot" && element.getRootNode() instanceof ShadowRoot) {
        const assigned = element.assignedNodes();
        return push(assigned.length ? assigned : children(element));
      }
      const frame = isHtml && isFrame(name) && element.contentDocument;
      if (frame && frame.body && firstChild(frame.body)) {
        html += `<div data-frame="${escapeValue(frame.URL)}">`;
        stack.push("</div>");
        return enter(IN_FRAME, frame);
      }
      if (place === IN_FRAME && STRUCTURE.has(name)) return push(children(element));
      // A parser would drop all that is written in a frameset, and would never leave a plaintext element.
      if (name === "frameset") name = element === document.body ? "body" : "div";
      if (name === "frame") name = "iframe";
      if (name === "plaintext") name = "pre";
      html += startTag(element, name, place === IN_FRAME);
      if (isHtml && VOID.has(name)) return;
      stack.push(`</${name}>`);
      if (isHtml && DROPS_NEWLINE.has(name) && element.firstChild?.data?.startsWith("\n")) html += "\n";
      const root = shadowRoot(element);
      if (root) enter(IN_INNER_TREE, root);
      else if (isHtml && name === "template") enter(IN_INNER_TREE, element.content);
      else if (isHtml && RAW_TEXT.has(name)) html += rawText(name, element.textContent);
      else if (isHtml && ONLY_TEXT.has(name)) html += escapeText(element.textContent);
      else push(children(element));
    }
  }

  /** A browser shows its XML parser's complaint as if it were a part of the page. */
  const isMalformed = () => document.contentType !== "text/html" && document.querySelector("parsererror") !== null;

  /** Leaves nothing for the tab's next page to find, and nothing that works while the tab is idle. */
  function clear(idlePath) {
    document.open(); // This removes the DOM and its listeners, so no unload handler will run.
    document.close();
    window.name = "";
    sessionStorage.clear();
    localStorage.clear();
    // If the next URL differed from this one only in its fragment, the browser would keep the document.
    history.replaceState(null, "", location.origin + idlePath);
  }

  const actions = {
    address: () => location.href,
    read: (limit) => ({ html: serialise(limit), address: location.href, isMalformed: isMalformed() }),
    frame: () => nextFrame().then(nextFrame),
    clear, matches, scroll, size,
  };
  return actions[action](argument);
}
