// Watching what a page does, and telling when it is at rest.
//
// This file and the others in `tabs.HELPERS` run as one function, before the page's own scripts. So each
// sees the names of the others. What they add to `commands` is what the Python code calls.

const commands = {};
Object.defineProperty(window, "sitecrawl", { value: commands });

// Milliseconds that are waited after a message to a worker.
const WAIT_FOR_WORKER = 200;
// Milliseconds that are waited after WebAssembly is started.
const WAIT_FOR_WASM = 2000;
// Milliseconds that it may take to show something, as a busy machine may take long over it.
const LONGEST_WASM_START = 20000;
// A page with fewer words than this has yet to show itself.
const FEWEST_WORDS = 5;
// Milliseconds for which a page may keep its body hidden while its scripts get ready.
const LONGEST_HIDDEN = 5000;
// Milliseconds between two looks at a busy page.
const POLL_INTERVAL = 30;
// Milliseconds that an idle moment is waited for, at most.
const LONGEST_UNTIL_IDLE = 300;

const loadedUrls = new Set();
const socketUrls = new Set();
const destinations = new Set(); // where scripts have tried to take the reader
const listenedFor = new WeakMap(); // the types of event, by what has a listener for them
let changeCount = 0;
let requestCount = 0; // of those that scripts make for data
let openRequests = 0;
let wasmDeadline = 0;
let watchesScrolling = false;
let exploring = false; // keeps the page from acting or leaving; `Traffic.exploring` refuses all but GET

// The tab is used again, and these two outlive a page.
if (window === top && location.protocol !== "file:") {
  try {
    window.name = "";
    sessionStorage.clear();
  } catch {
    // This page has no storage.
  }
}

// Watching.

// Has `listener` called with a method's object and arguments before each call of it.
function beforeEachCall(owner, name, listener) {
  const original = owner[name];
  owner[name] = function (...values) {
    listener(this ?? window, ...values);
    return original.apply(this, values);
  };
}

function noteLoads(entries) {
  for (const entry of entries) loadedUrls.add(entry.name.split("#")[0]);
}

const loadObserver = new PerformanceObserver((list) => noteLoads(list.getEntries()));
loadObserver.observe({ type: "resource" });

const changeObserver = new MutationObserver(() => changeCount++);
changeObserver.observe(document, { childList: true, characterData: true, subtree: true });

// The Python code hears of a request only a moment later, when the page could already seem to be at rest.
// Returns the function to call when the request has ended.
function beginRequest() {
  requestCount++;
  openRequests++;
  return () => openRequests--;
}

const nativeFetch = window.fetch;
window.fetch = (...values) => nativeFetch(...values).finally(beginRequest());

beforeEachCall(XMLHttpRequest.prototype, "send", (request) => {
  if (request.readyState !== XMLHttpRequest.OPENED) return;
  request.addEventListener("loadend", beginRequest(), { once: true });
});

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

beforeEachCall(EventTarget.prototype, "addEventListener", (target, type) => {
  if (type === "scroll") watchesScrolling = true;
  if (!listenedFor.has(target)) listenedFor.set(target, new Set());
  listenedFor.get(target).add(type);
});

function listensFor(target, types) {
  const added = listenedFor.get(target);
  return types.some((type) => added?.has(type) || target[`on${type}`]);
}

// The browser has no network for a socket, and does not report one as a request.
window.WebSocket = new Proxy(WebSocket, {
  construct(original, values, subclass) {
    const socket = Reflect.construct(original, values, subclass);
    socketUrls.add(socket.url.replace(/^ws/, "http"));
    return socket;
  },
});

// Without this, a WebGL canvas is blank by the time that it is read.
const nativeGetContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (type, options) {
  if (/gl/.test(type)) options = { ...options, preserveDrawingBuffer: true };
  return nativeGetContext.call(this, type, options);
};

// Keeping the page from acting: it opens no window, and while it is explored it submits no form and stays.

window.print = () => null;
window.open = (address) => {
  if (address && URL.canParse(address, document.baseURI)) {
    destinations.add(new URL(address, document.baseURI).href);
  }
  return null;
};

function barWhileExploring(owner, name) {
  const original = owner[name];
  owner[name] = function (...values) {
    if (!exploring) original.apply(this, values);
  };
}

for (const name of ["submit", "requestSubmit"]) barWhileExploring(HTMLFormElement.prototype, name);
for (const name of ["back", "forward", "go"]) barWhileExploring(History.prototype, name);
for (const name of ["open", "write", "writeln"]) barWhileExploring(Document.prototype, name);

function blockSubmit(event) {
  if (!exploring) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function blockLeaving(event) {
  if (!exploring || event.destination.sameDocument) return;
  destinations.add(event.destination.url);
  event.preventDefault();
}

addEventListener("submit", blockSubmit, true);
window.navigation?.addEventListener("navigate", blockLeaving);

// Waiting.

function idleMoment() {
  return new Promise((resolve) => requestIdleCallback(resolve, { timeout: LONGEST_UNTIL_IDLE }));
}

function isLoading() {
  return openRequests > 0 || [...document.images].some((image) => !image.complete && image.loading !== "lazy");
}

// Resolves to whether the page was at rest throughout, or to null while it has yet to show itself.
commands.rest = async () => {
  const isStarting = performance.now() < wasmDeadline && shownWords(document.body).length < FEWEST_WORDS;
  const isHidden = performance.now() < LONGEST_HIDDEN && document.body && !isShown(document.body);
  if (isStarting || isHidden) {
    await pause(POLL_INTERVAL);
    return null;
  }
  if (awaitedTimers.size || document.readyState !== "complete") {
    await pause(POLL_INTERVAL);
    return false;
  }

  const changesBefore = changeCount;
  await idleMoment();
  return !awaitedTimers.size && !isLoading() && changeCount === changesBefore;
};

// Returns each URL that the page has loaded, also from the cache.
commands.loaded = () => {
  noteLoads(loadObserver.takeRecords());
  return [...loadedUrls];
};

commands.sockets = () => [...socketUrls];
