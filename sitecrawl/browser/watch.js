// Runs before a page's own scripts. It tells when the page is at rest, and explores it on request.
(() => {
  // Milliseconds. A timer that is due later than this is not waited for.
  const SOON = 1000;
  // Timers in a row, each set by the last, that are waited for.
  const MOST_GENERATIONS = 4;
  // Milliseconds that are waited after an interval shorter than this is set.
  const WAIT_FOR_INTERVAL = 500;
  // Milliseconds that are waited after a message to a worker.
  const WAIT_FOR_WORKER = 200;
  // Milliseconds that are waited after WebAssembly is started.
  const WAIT_FOR_WASM = 2000;
  // Milliseconds that it may take to show something, as a busy machine may take long over it.
  const LONGEST_WASM_START = 20000;
  // A page with fewer words than this has yet to show itself.
  const FEWEST_WORDS = 5;
  // Milliseconds between two looks at a busy page.
  const POLL_INTERVAL = 30;
  // Milliseconds that the next frame is waited for, at most.
  const LONGEST_FRAME = 100;
  // Milliseconds that an idle moment is waited for, at most.
  const LONGEST_UNTIL_IDLE = 300;

  // The share of the window's height that one step of scrolling covers, at least.
  const SCROLL_STEP = 0.9;
  // Steps to the end of a page, at most.
  const MOST_SCROLL_STEPS = 200;
  // Milliseconds of pause after each step.
  const SCROLL_PAUSE = 15;
  // Boxes that are scrolled besides the page itself.
  const MOST_BOXES = 2;
  // Pixels by which a box's content must exceed it for it to be scrolled.
  const LEAST_OVERFLOW = 200;

  // Characters of a control's text that are read.
  const LONGEST_LABEL = 200;
  // Characters of its label that go into its key.
  const LABEL_IN_KEY = 40;
  // Characters. The label of a button that loads more is shorter than this.
  const LONGEST_MORE_LABEL = 60;
  // Letters in a word that is typed into a search box, at least.
  const SHORTEST_SEARCH = 4;

  const PRESSED = [
    "button, summary, label[for]",
    "[role=tab], [role=button], [aria-expanded], [aria-haspopup]",
    "[data-toggle], [data-bs-toggle]",
  ].join(", ");
  const MAY_LOAD_MORE = `${PRESSED}, a, [onclick], [class*=more]:not(:has(a, button))`;
  const FOCUSED = "input:not([type]), input[type=text], input[type=search]";
  const NOTICES = [
    "[role$=dialog]",
    ":is([id*=cookie i], [class*=cookie i], [id*=consent i], [class*=consent i]):not(html, body)",
  ].join(", ");

  const RISKY_WORDS = [
    "delete|remove",
    "log.?(out|off)|sign.?(out|off)",
    "buy|order|pay\\b|cart|basket|checkout",
    "subscribe|send|submit|vote|confirm",
  ];
  const MORE_WORDS = [
    "(load|show|see|view) (more|older)|more (posts|results|articles|stories|items)|older posts",
    "mehr (laden|anzeigen)|weitere ",
    "(voir|charger|afficher) plus",
    "(cargar|ver|mostrar|carregar) (más|mais)",
    "(carica|mostra) altr",
    "meer laden",
    "(показать|загрузить) (ещ|больше)",
    "もっと|さらに",
    "加载更多|查看更多",
    "더 ?보기",
  ];
  const RISKY = new RegExp(RISKY_WORDS.join("|"), "i");
  const MORE = new RegExp(`^\\W*(${MORE_WORDS.join("|")})`, "i");
  const HARMLESS_IN_A_ROUTE = /order|cart|send|pay/g;
  const SEARCH = /search|query|suche|recherche|busca|搜索|検索|(^| )q( |$)/i;

  const nativeSetTimeout = window.setTimeout;
  const nativeClearTimeout = window.clearTimeout;
  const nativeSetInterval = window.setInterval;

  const awaitedTimers = new Set();
  const loadedUrls = new Set();
  const linksSeen = new Set();
  let changeCount = 0;
  let generation = 0; // of the timer that is running, or 0
  let wasmDeadline = 0;
  let watchesScrolling = false;
  let exploring = false; // keeps forms from being submitted; `Traffic.exploring` refuses all but GET

  // The tab is used again, and these two outlive a page.
  if (window === top && location.protocol !== "file:") {
    try {
      window.name = "";
      sessionStorage.clear();
    } catch {
      // This page has no storage.
    }
  }

  // Watching what the page does.

  function noteLoads(entries) {
    for (const entry of entries) loadedUrls.add(entry.name.split("#")[0]);
  }

  const loadObserver = new PerformanceObserver((list) => noteLoads(list.getEntries()));
  loadObserver.observe({ type: "resource" });

  const changeObserver = new MutationObserver(() => changeCount++);
  changeObserver.observe(document, { childList: true, characterData: true, subtree: true });

  function stayBusyFor(delay) {
    const id = nativeSetTimeout(() => awaitedTimers.delete(id), delay);
    awaitedTimers.add(id);
  }

  window.setTimeout = (work, delay, ...values) => {
    if (typeof work !== "function" || delay > SOON || generation >= MOST_GENERATIONS) {
      return nativeSetTimeout(work, delay, ...values);
    }

    const ownGeneration = generation + 1;
    const id = nativeSetTimeout(() => {
      awaitedTimers.delete(id);
      generation = ownGeneration;
      try {
        work(...values);
      } finally {
        generation = 0;
      }
    }, delay);
    awaitedTimers.add(id);
    return id;
  };

  window.clearTimeout = (id) => {
    awaitedTimers.delete(id);
    nativeClearTimeout(id);
  };

  window.setInterval = (work, delay, ...values) => {
    if (delay < WAIT_FOR_INTERVAL) stayBusyFor(WAIT_FOR_INTERVAL);
    return nativeSetInterval(work, delay, ...values);
  };

  // Has `listener` called with a method's arguments before each call of it.
  function beforeEachCall(owner, name, listener) {
    const original = owner[name];
    owner[name] = function (...values) {
      listener(...values);
      return original.apply(this, values);
    };
  }

  beforeEachCall(Worker.prototype, "postMessage", () => stayBusyFor(WAIT_FOR_WORKER));

  // An app in WebAssembly starts with no timer or request to wait for.
  for (const name of ["instantiate", "instantiateStreaming"]) {
    beforeEachCall(WebAssembly, name, () => {
      stayBusyFor(WAIT_FOR_WASM);
      wasmDeadline ||= performance.now() + LONGEST_WASM_START;
    });
  }

  beforeEachCall(IntersectionObserver.prototype, "observe", () => {
    watchesScrolling = true;
  });
  beforeEachCall(EventTarget.prototype, "addEventListener", (type) => {
    if (type === "scroll") watchesScrolling = true;
  });

  // Without this, a WebGL canvas is blank by the time that it is read.
  const nativeGetContext = HTMLCanvasElement.prototype.getContext;
  HTMLCanvasElement.prototype.getContext = function (type, options) {
    if (/gl/.test(type)) options = { ...options, preserveDrawingBuffer: true };
    return nativeGetContext.call(this, type, options);
  };

  // Keeping the page from acting: it opens no window, and submits no form while it is explored.

  window.open = () => null;
  window.print = () => null;

  for (const name of ["submit", "requestSubmit"]) {
    const original = HTMLFormElement.prototype[name];
    HTMLFormElement.prototype[name] = function (...values) {
      if (!exploring) original.apply(this, values);
    };
  }

  function blockWhileExploring(event) {
    if (!exploring) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  addEventListener("submit", blockWhileExploring, true);

  // Waiting.

  function pause(delay) {
    return new Promise((resolve) => nativeSetTimeout(resolve, delay));
  }

  function nextFrame() {
    const drawn = new Promise((resolve) => requestAnimationFrame(() => nativeSetTimeout(resolve)));
    return Promise.race([pause(LONGEST_FRAME), drawn]);
  }

  function idleMoment() {
    return new Promise((resolve) => requestIdleCallback(resolve, { timeout: LONGEST_UNTIL_IDLE }));
  }

  // Reading the page.

  // Returns the matching elements, also those in shadow roots.
  function findAll(selector) {
    const roots = [document];
    const found = [];
    for (const root of roots) {
      found.push(...root.querySelectorAll(selector));
      for (const element of root.querySelectorAll("*")) {
        if (element.shadowRoot) roots.push(element.shadowRoot);
      }
    }
    return found;
  }

  function shownWords(element) {
    const text = element?.innerText ?? "";
    return text.toLowerCase().match(/\p{L}{2,}/gu) ?? [];
  }

  function ownLinks() {
    return findAll("a[href]").filter((link) => link.origin === location.origin);
  }

  function pageOf(link) {
    return link.href.split("#")[0];
  }

  function hashRoutes(links) {
    return links
      .filter((link) => pageOf(link) === pageOf(location) && /^#!?\//.test(link.hash))
      .map((link) => link.hash.split("?id=")[0])
      .filter((route) => !RISKY.test(route.replace(HARMLESS_IN_A_ROUTE, "")));
  }

  function isLargeScrollingBox(element) {
    return (
      element.clientHeight > innerHeight / 2 &&
      element.scrollHeight > element.clientHeight + LEAST_OVERFLOW &&
      /auto|scroll/.test(getComputedStyle(element).overflowY)
    );
  }

  // Controls.

  function labelOf(element) {
    const text = element.textContent.slice(0, LONGEST_LABEL);
    return `${element.ariaLabel ?? ""} ${element.title} ${text}`.trim();
  }

  // Pages that share a template have the same controls, with the same keys.
  function keyOf(element) {
    const label = labelOf(element).slice(0, LABEL_IN_KEY);
    return `${element.localName} ${element.id} ${element.classList[0]} ${label}`.replace(/\d+/g, "");
  }

  function submitsForm(element) {
    const control = element.control ?? element;
    return control.form && /submit|reset|image/.test(control.type);
  }

  function leavesPage(element) {
    const address = element.closest("a[href]")?.getAttribute("href") ?? "";
    return !/^(#|javascript:|$)/.test(address);
  }

  function canPress(element) {
    return !element.disabled && !submitsForm(element) && !leavesPage(element);
  }

  function loadsMore(element) {
    const label = labelOf(element);
    return MORE.test(label) && label.length < LONGEST_MORE_LABEL && element.offsetParent && canPress(element);
  }

  function isSearchBox(input) {
    return SEARCH.test(`${input.type} ${input.name} ${input.id} ${input.className} ${input.placeholder}`);
  }

  function controls(mayPress) {
    const inputs = findAll(FOCUSED);
    if (!mayPress) return inputs;
    const buttons = findAll(PRESSED).filter((element) => canPress(element) && !RISKY.test(labelOf(element)));
    return [...buttons, ...inputs];
  }

  // Doing what a reader would.

  function fire(element, types) {
    for (const type of types) {
      const EventClass = type.startsWith("pointer") ? PointerEvent : MouseEvent;
      const bubbles = !type.endsWith("enter");
      element.dispatchEvent(new EventClass(type, { bubbles, cancelable: true, composed: true }));
    }
  }

  function hoverOver(element) {
    fire(element, ["pointerover", "pointerenter", "mouseover", "mouseenter", "mousemove"]);
  }

  function press(element) {
    fire(element, ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]);
  }

  function typeInto(input, text) {
    // A framework watches the input's own setter, and would not see a change made through it.
    const setValue = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
    setValue.call(input, text);

    input.dispatchEvent(new KeyboardEvent("keydown", { bubbles: true }));
    input.dispatchEvent(new InputEvent("input", { bubbles: true }));
    input.dispatchEvent(new KeyboardEvent("keyup", { bubbles: true }));
  }

  // Resolves to the height that the box had.
  async function scrollToEnd(box) {
    const height = box.scrollHeight;
    const step = Math.max(SCROLL_STEP * innerHeight, height / MOST_SCROLL_STEPS);
    let position = box.scrollTop;
    while (position + box.clientHeight < height) {
      position += step;
      box.scrollTo({ top: position, behavior: "instant" });
      await nextFrame();
      await pause(SCROLL_PAUSE);
    }
    return height;
  }

  // What the Python code calls.
  const commands = {
    // Resolves to whether the page was at rest throughout, or to null while an app has yet to show itself.
    async rest() {
      if (performance.now() < wasmDeadline && shownWords(document.body).length < FEWEST_WORDS) {
        await pause(POLL_INTERVAL);
        return null;
      }
      if (awaitedTimers.size || document.readyState !== "complete") {
        await pause(POLL_INTERVAL);
        return false;
      }

      const changesBefore = changeCount;
      await idleMoment();
      return !awaitedTimers.size && changeCount === changesBefore;
    },

    // Goes down the page, and any large box that scrolls by itself.
    // Resolves to their height, or to 0 if nothing watches the scrolling.
    async scroll() {
      exploring = true;
      if (!watchesScrolling && !window.onscroll) return 0;

      const page = document.scrollingElement ?? document.documentElement;
      const boxes = findAll("main, div, section, body").filter(isLargeScrollingBox);
      let height = 0;
      for (const box of [page, ...boxes.slice(0, MOST_BOXES)]) height += await scrollToEnd(box);
      return height;
    },

    top() {
      return scrollTo({ top: 0, behavior: "instant" });
    },

    // Returns the words and the number of pictures that show. A consent notice is no part of the page.
    look() {
      if (!document.body?.checkVisibility({ opacityProperty: true })) return [[], 0];

      const noticeWords = new Set([...document.querySelectorAll(NOTICES)].flatMap(shownWords));
      const words = [...new Set(shownWords(document.body))].filter((word) => !noticeWords.has(word));
      const pictures = [...document.images].filter(
        (image) => image.naturalWidth > 1 && image.offsetWidth > 1 && !image.closest(NOTICES),
      );
      return [words, pictures.length];
    },

    // Presses a button that loads more, if there is one. Returns how much the page held before, or else 0.
    more() {
      const button = findAll(MAY_LOAD_MORE).find(loadsMore);
      if (!button) return 0;

      const size = document.body?.innerHTML.length;
      press(button);
      return size;
    },

    // Returns each URL that the page has loaded, also from the cache.
    loaded() {
      noteLoads(loadObserver.takeRecords());
      return [...loadedUrls];
    },

    // Returns the links to this origin that the page has had at any survey, hidden ones too, its hash
    // routes, and the keys of the controls that could be tried.
    survey(mayPress) {
      exploring = true;
      const links = ownLinks();
      for (const link of links) linksSeen.add(pageOf(link));
      linksSeen.add(pageOf(location));

      return {
        links: [...linksSeen],
        routes: hashRoutes(links),
        controls: [...new Set(controls(mayPress).map(keyOf))],
      };
    },

    // Hovers over the first link to each address.
    hover(addresses) {
      const wanted = new Set(addresses);
      for (const link of ownLinks()) {
        if (wanted.delete(pageOf(link))) hoverOver(link);
      }
    },

    // Presses the control that has a key, or types one of the page's words into it if it is a search box.
    use(key, mayPress) {
      const element = controls(mayPress).find((control) => keyOf(control) === key);
      if (!element) return;

      hoverOver(element);
      element.focus();
      if (!element.matches(FOCUSED)) {
        press(element);
      } else if (isSearchBox(element)) {
        const term = shownWords(document.body).find((word) => word.length >= SHORTEST_SEARCH);
        typeInto(element, term ?? "the");
      }
    },
  };

  Object.defineProperty(window, "sitecrawl", { value: commands });
})();
