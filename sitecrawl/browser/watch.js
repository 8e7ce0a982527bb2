// Runs before a page's own scripts. It tells when the page is at rest, and explores it on request.
(() => {
  const { setTimeout: later, clearTimeout: cancel, setInterval: repeat } = window;
  const SOON = 1000, GENERATIONS = 4; // a timer that is due later, or that timers keep setting, is not waited for
  const timers = new Set(), links = new Set();
  let changes = 0, generation = 0, scrolls = false, exploring = false;

  // The tab is used again, and these two outlive a page.
  if (window == top && location.protocol != "file:") try { window.name = ""; sessionStorage.clear(); } catch {}
  const loaded = new Set(), noteLoads = (entries) => entries.forEach(({ name }) => loaded.add(name.split("#")[0]));
  const loads = new PerformanceObserver((list) => noteLoads(list.getEntries()));
  loads.observe({ type: "resource" });

  new MutationObserver(() => changes++).observe(document, { childList: true, characterData: true, subtree: true });
  const expect = (delay) => { const id = later(() => timers.delete(id), delay); timers.add(id); };
  window.setTimeout = (work, delay, ...more) => {
    if (typeof work != "function" || delay > SOON || generation >= GENERATIONS) return later(work, delay, ...more);
    const own = generation + 1;
    const id = later(() => {
      timers.delete(id);
      generation = own;
      try { work(...more); } finally { generation = 0; }
    }, delay);
    timers.add(id);
    return id;
  };
  window.clearTimeout = (id) => (timers.delete(id), cancel(id));
  window.setInterval = (work, delay, ...more) => (delay < SOON / 2 && expect(SOON / 2), repeat(work, delay, ...more));
  const wrap = (owner, name, before) => {
    const original = owner[name];
    owner[name] = function (...values) { return before(...values) === false ? undefined : original.apply(this, values); };
  };
  wrap(Worker.prototype, "postMessage", () => expect(200));
  // An app in WebAssembly starts with no timer or request to wait for, and a busy machine may take long over it.
  let startsUntil = 0;
  for (const name of ["instantiate", "instantiateStreaming"])
    wrap(WebAssembly, name, () => (expect(2 * SOON), void (startsUntil ||= performance.now() + 20 * SOON)));
  wrap(IntersectionObserver.prototype, "observe", () => (scrolls = true));
  wrap(EventTarget.prototype, "addEventListener", (type) => void (scrolls ||= type == "scroll"));
  // Without this, a WebGL canvas is blank by the time that it is read.
  const getContext = HTMLCanvasElement.prototype.getContext;
  HTMLCanvasElement.prototype.getContext = function (type, options) {
    return getContext.call(this, type, /gl/.test(type) ? { ...options, preserveDrawingBuffer: true } : options);
  };

  for (const name of ["submit", "requestSubmit"]) wrap(HTMLFormElement.prototype, name, () => !exploring);
  addEventListener("submit", (event) => exploring && (event.preventDefault(), event.stopImmediatePropagation()), true);
  window.open = window.print = () => null;

  const pause = (delay) => new Promise((done) => later(done, delay));
  const frame = () => Promise.race([pause(100), new Promise((done) => requestAnimationFrame(() => later(done)))]);
  const idle = () => new Promise((done) => requestIdleCallback(done, { timeout: 300 }));

  function everything(selector) {
    const roots = [document], found = [];
    for (const root of roots) {
      found.push(...root.querySelectorAll(selector));
      for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.push(element.shadowRoot);
    }
    return found;
  }
  const fire = (element, ...types) => {
    for (const type of types)
      element.dispatchEvent(new (/^pointer/.test(type) ? PointerEvent : MouseEvent)(type, { bubbles: !/enter/.test(type), cancelable: true, composed: true }));
  };
  const hover = (element) => fire(element, "pointerover", "pointerenter", "mouseover", "mouseenter", "mousemove");

  const PRESSED = `button, summary, label[for], [role=tab], [role=button], [aria-expanded], [aria-haspopup], [data-toggle], [data-bs-toggle]`;
  const FOCUSED = "input:not([type]), input[type=text], input[type=search]";
  const RISKY = /delete|remove|log.?(out|off)|sign.?(out|off)|buy|order|pay\b|cart|basket|checkout|subscribe|send|submit|vote|confirm/i;
  const words = (element) => `${element.ariaLabel ?? ""} ${element.title} ${element.textContent.slice(0, 200)}`.trim();
  const submits = (element) => { const it = element.control ?? element; return it.form && /submit|reset|image/.test(it.type); };
  const leaves = (element) => !/^(#|javascript:|$)/.test(element.closest("a[href]")?.getAttribute("href") ?? "");
  // Pages that share a template have the same controls, with the same keys.
  const keyOf = (element) => `${element.localName} ${element.id} ${element.classList[0]} ${words(element).slice(0, 40)}`.replace(/\d+/g, "");
  const controls = (mayPress) => [
    ...(mayPress ? everything(PRESSED).filter((it) => !it.disabled && !submits(it) && !leaves(it) && !RISKY.test(words(it))) : []),
    ...everything(FOCUSED),
  ];
  const MORE = /^\W*((load|show|see|view) (more|older)|more (posts|results|articles|stories|items)|older posts|mehr (laden|anzeigen)|weitere |(voir|charger|afficher) plus|(cargar|ver|mostrar|carregar) (más|mais)|(carica|mostra) altr|meer laden|(показать|загрузить) (ещ|больше)|もっと|さらに|加载更多|查看更多|더 ?보기)/i;
  const SEARCH = /search|query|suche|recherche|busca|搜索|検索|(^| )q( |$)/i;
  const NOTICES = "[role$=dialog], :is([id*=cookie i], [class*=cookie i], [id*=consent i], [class*=consent i]):not(html, body)";
  const wordsOf = (element) => (element?.innerText ?? "").toLowerCase().match(/\p{L}{2,}/gu) ?? [];
  const ownLinks = () => everything("a[href]").filter((link) => link.origin == location.origin);
  const page = (link) => link.href.split("#")[0];

  Object.defineProperty(window, "sitecrawl", { value: {
    // Resolves to whether the page was at rest throughout, or to null while an app has yet to show itself.
    async rest() {
      if (performance.now() < startsUntil && wordsOf(document.body).length < 5) return await pause(30), null;
      const before = changes, busy = timers.size || document.readyState != "complete";
      await (busy ? pause(30) : idle());
      return !busy && !timers.size && changes == before;
    },
    // Goes down the page, and any large box that scrolls by itself. Resolves to the height, or 0 if nothing watches.
    async scroll() {
      exploring = true;
      if (!scrolls && !window.onscroll) return 0;
      const boxes = everything("main, div, section, body").filter((it) => it.clientHeight > innerHeight / 2 && it.scrollHeight > it.clientHeight + 200 && /auto|scroll/.test(getComputedStyle(it).overflowY));
      let height = 0;
      for (const box of [document.scrollingElement ?? document.documentElement, ...boxes.slice(0, 2)]) {
        const end = box.scrollHeight, step = Math.max(0.9 * innerHeight, end / 200);
        for (let top = box.scrollTop; top + box.clientHeight < end; ) box.scrollTo({ top: (top += step), behavior: "instant" }), await frame(), await pause(15);
        height += end;
      }
      return height;
    },
    // Returns the words and the number of pictures that show. A consent notice is no part of the page.
    look() {
      if (!document.body?.checkVisibility({ opacityProperty: true })) return [[], 0];
      const notices = new Set([...document.querySelectorAll(NOTICES)].flatMap(wordsOf));
      const pictures = [...document.images].filter((it) => it.naturalWidth > 1 && it.offsetWidth > 1 && !it.closest(NOTICES));
      return [[...new Set(wordsOf(document.body))].filter((word) => !notices.has(word)), pictures.length];
    },
    // Presses a button that loads more, if there is one. Returns how much the page held before, or else 0.
    more() {
      const offered = (it) => MORE.test(words(it)) && words(it).length < 60 && it.offsetParent && !it.disabled && !submits(it) && !leaves(it);
      const button = everything(`${PRESSED}, a, [onclick], [class*=more]:not(:has(a, button))`).find(offered), size = document.body?.innerHTML.length;
      if (button) fire(button, "pointerdown", "mousedown", "pointerup", "mouseup", "click");
      return button ? size : 0;
    },
    // Returns each URL that the page has loaded, also from the cache.
    loaded: () => (noteLoads(loads.takeRecords()), [...loaded]),
    top: () => scrollTo({ top: 0, behavior: "instant" }),
    // Notes the links in sight, and returns the keys of what could be tried.
    survey(mayPress) {
      exploring = true;
      for (const link of ownLinks()) links.add(page(link));
      links.add(page(location));
      const here = ownLinks().filter((link) => page(link) == page(location) && /^#!?\//.test(link.hash));
      return {
        links: [...links],
        routes: here.map((link) => link.hash.split("?id=")[0]).filter((route) => !RISKY.test(route.replace(/order|cart|send|pay/g, ""))),
        controls: [...new Set(controls(mayPress).map(keyOf))],
      };
    },
    hover(addresses) {
      const wanted = new Set(addresses);
      for (const link of ownLinks()) if (wanted.delete(page(link))) hover(link);
    },
    use([key, mayPress]) {
      const element = controls(mayPress).find((it) => keyOf(it) == key);
      if (!element) return;
      hover(element);
      element.focus();
      if (!element.matches(FOCUSED)) fire(element, "pointerdown", "mousedown", "pointerup", "mouseup", "click");
      else if (SEARCH.test(`${element.type} ${element.name} ${element.id} ${element.className} ${element.placeholder}`)) {
        // A framework watches the input's own setter, and would not see a change made through it.
        Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(element, wordsOf(document.body).find((word) => word.length > 3) ?? "the");
        for (const event of [new KeyboardEvent("keydown", { bubbles: true }), new InputEvent("input", { bubbles: true }), new KeyboardEvent("keyup", { bubbles: true })]) element.dispatchEvent(event);
      }
    },
  } });
})();
