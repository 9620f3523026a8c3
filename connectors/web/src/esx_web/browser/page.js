// Runs in each page before the page's own scripts. `tab.py` calls what it leaves in `__esx`.
(() => {
  // A longer timer is a timeout or a refresh, and one that keeps coming back is a loop.
  const LONGEST_DELAY = 3000;
  const MOST_REPEATS = 5;
  const timers = new Set();
  const uses = new Map();
  const { setTimeout: set, clearTimeout: clear } = window;

  window.setTimeout = (call, delay, ...values) => {
    uses.set(delay, (uses.get(delay) ?? 0) + 1);
    const id = set(call, delay, ...values);
    if (delay <= LONGEST_DELAY && uses.get(delay) <= MOST_REPEATS) {
      timers.add(id);
      set(() => timers.delete(id), delay);
    }
    return id;
  };
  window.clearTimeout = (id) => {
    timers.delete(id);
    clear(id);
  };
  window.open = () => null;
  // An address such as mailto: would start another program.
  window.navigation?.addEventListener("navigate", (event) => {
    if (!/^(https?|about):/.test(event.destination.url)) event.preventDefault();
  });

  const isUnseen = (node) =>
    ["style", "noscript", "base"].includes(node.localName) ||
    (node.localName === "script" && !node.type.includes?.("json"));

  // As they are shown: web components keep their text in a shadow tree.
  function childrenOf(node) {
    const assigned = node.assignedNodes?.() ?? [];
    const children = assigned.length ? assigned : [...(node.shadowRoot ?? node).childNodes];
    return children.filter((child) => !isUnseen(child));
  }

  function textOf(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    return (node.localName === "a" ? node.href : "") + childrenOf(node).map(textOf).join("");
  }

  function copy(node, into) {
    const twin = into.importNode(node, false);
    for (const child of childrenOf(node)) twin.appendChild(copy(child, into));
    return twin;
  }

  function hashOf(text) {
    let hash = 0;
    for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) | 0;
    return hash;
  }

  function tidyDocsify(root) {
    // The site's name, which would pass for each page's own heading.
    root.querySelector(".sidebar h1")?.remove();
    const cover = root.querySelector("section.cover.show");
    if (cover) root.querySelector(".markdown-section")?.prepend(cover);
  }

  // Without this file, docsify shows a page for errors, which a site may word as it likes.
  function docsifyFile() {
    try {
      const { router } = window.__current_docsify_compiler__;
      return new URL(router.getFile(router.parse().path), document.baseURI).href;
    } catch {
      return "";
    }
  }

  const api = {
    state: () => ({
      text: hashOf(document.documentElement ? textOf(document.documentElement) : ""),
      is_busy: document.readyState !== "complete" || timers.size > 0,
    }),

    // What lasts as long as the tab, and so would reach the next page.
    forget() {
      window.name = "";
      sessionStorage.clear();
    },

    snapshot(limit) {
      // A document without a window runs no scripts and loads no pictures.
      const inert = document.implementation.createHTMLDocument();
      const root = copy(document.documentElement, inert);
      const isDocsify = Boolean(window.$docsify);
      if (isDocsify) tidyDocsify(root);
      for (const link of root.querySelectorAll("a[href]")) {
        const href = link.getAttribute("href");
        // These lead to a place within a page, though they look like routes.
        if (href[0] === "#" && document.getElementById(href.slice(1))) link.removeAttribute("href");
        else if (isDocsify && !/^\w+:/.test(href))
          link.setAttribute("href", href.split("?id=")[0].replace(/\/README$/, "/"));
      }
      const base = inert.createElement("base");
      base.setAttribute("href", document.baseURI);
      (root.querySelector("head") ?? root).prepend(base);
      const html = `<!doctype html>${root.outerHTML}`.toWellFormed();
      return {
        html: html.length > limit ? null : html,
        url: location.href,
        is_docsify: isDocsify,
        file: docsifyFile(),
      };
    },
  };
  Object.defineProperty(window, "__esx", { value: api });
})();
