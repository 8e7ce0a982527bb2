// Pressing a page's controls one after another. What a press brings up is pressed before the rest.

// Characters of a row's text that tell its button from that of another row.
const ROW_IN_KEY = 80;
// Milliseconds after which the Python code gets a turn, so that it can keep to its limits.
const LONGEST_TURN = 1000;
// Letters in a word that is typed into a search box, at least.
const SHORTEST_SEARCH = 4;

const SEARCH = /search|query|suche|recherche|busca|搜索|検索|(^| )q( |$)/i;
const LEADS_ON = /next|forward|weiter|suivant|siguiente|[›»→❯▶]|^>+$/i;

const linksSeen = new Set();
const foundElements = new WeakSet();
const pressedKeys = new Set();
const vanishedControls = []; // before their turn came
let waitingControls = [];
let lastPressed = null;
let home = null; // the page's address and state before the first press

function noteLinks(links) {
  for (const link of links) {
    if (link.origin === location.origin) linksSeen.add(pageOf(link));
  }
}

// Returns the links to this origin that the page has had, hidden ones too, and where scripts have led.
commands.links = () => {
  noteLinks([...ownLinks(), location, ...[...destinations].map((address) => new URL(address))]);
  return [...linksSeen];
};

// A page that draws itself anew has new elements for the same controls, and those have the same keys.
function keyOf(element, kind) {
  const attributes = ["id", "href", "onclick", "value", "src"].map((name) => element.getAttribute(name));
  const row = element.closest("li, tr, article")?.textContent.slice(0, ROW_IN_KEY);
  return JSON.stringify([kind, labelOf(element), attributes, row]);
}

function leadsOn(element) {
  const label = labelOf(element);
  const name = `${element.id} ${element.getAttribute("class")}`;
  if (element.matches("input[type=range]")) return true;
  return label.length < LONGEST_COMMAND && (LEADS_ON.test(label) || LEADS_ON.test(name));
}

// Two buttons may each fill a list with entries that look the same. Those are other controls all the same.
function asBroughtUpBy(opener, control) {
  control.ownKey = control.key;
  control.key += opener.ownKey ?? opener.key;
}

// Returns the choices of the lists after that of a choice, which may bring something else together with it.
function choicesAfter(chosen) {
  const lists = findAll("select");
  const later = lists.slice(lists.indexOf(chosen.element.closest("select")) + 1);
  return later.flatMap((list) =>
    [...list.options].filter(canPress).map((element) => {
      const kind = kindOf(element);
      const key = keyOf(element, kind) + lists.indexOf(list) + chosen.key;
      return { element, kind, label: labelOf(element), key, ownKey: key, leadsOn: false };
    }),
  );
}

// Puts the controls that have come up since the last time at the head of those that wait.
function lineUp(mayPress, selector, fruitfulKinds) {
  const elements = new Set(selector ? findAll(selector) : []);
  const chosenByUser = new Set(elements);
  if (mayPress) findControls().forEach(({ element }) => elements.add(element));

  const twins = new Map(); // how many controls have had each key
  const fresh = [];
  for (const element of elements) {
    const kind = kindOf(element);
    const key = keyOf(element, kind);
    twins.set(key, (twins.get(key) ?? 0) + 1);
    if (foundElements.has(element)) continue;

    const label = labelOf(element).slice(0, LONGEST_COMMAND);
    const control = { element, kind, label, key: `${key}${twins.get(key)}`, leadsOn: leadsOn(element) };
    if (pressedKeys.has(control.key) && fruitfulKinds.includes(kind) && lastPressed?.element.isConnected) {
      asBroughtUpBy(lastPressed, control);
    }
    if (pressedKeys.has(control.key)) continue;
    if (chosenByUser.has(element) || !mayAct(element)) fresh.push(control);
    foundElements.add(element);
  }

  // A control that leads on takes the others away, so it comes last.
  const all = [...fresh, ...waitingControls];
  waitingControls = [...all.filter((control) => !control.leadsOn), ...all.filter((control) => control.leadsOn)];
}

function described({ kind, key, label, leadsOn }) {
  return { kind, key, label, leadsOn };
}

// Resolves to whether the press changed the page or set a timer.
async function pressAndWatch({ element }, isPatient) {
  let hasChanged = false;
  const observer = new MutationObserver((changes) => {
    hasChanged = true;
    for (const node of changes.flatMap((change) => [...change.addedNodes])) {
      if (node.querySelectorAll) noteLinks([node, ...node.querySelectorAll("a[href]")]);
    }
  });
  observer.observe(document, { childList: true, characterData: true, attributes: true, subtree: true });

  awaitsNewTimers = isPatient;
  if (isPatient) hoverOver(element);
  if (element.matches("select option")) choose(element);
  else if (element.matches("input[type=range]")) slide(element);
  else pressAndLearn(element);
  await nextTask();
  awaitsNewTimers = true;

  observer.disconnect();
  const isHiddenFromObserver = element.getRootNode() !== document;
  return hasChanged || isHiddenFromObserver || awaitedTimers.size > 0;
}

// Returns the links so far, the page's text, and the address to which a press has taken an app, if it has.
// The app is brought back.
commands.afterPress = () => {
  const links = commands.links();
  const text = lastPressed?.leadsOn ? shownText(document.body) : "";
  if (location.pathname === home.pathname) return [links, text, null];

  const away = pageOf(location);
  history.replaceState(home.state, "", home.href);
  dispatchEvent(new PopStateEvent("popstate", { state: home.state }));
  return [links, text, away];
};

// Presses controls until one sets something off, and resolves to that one. If none does, it resolves to one
// of no kind, or to null once none is left.
// One whose kind or key is among the `idleOnes` is waited for only if it asks for data.
// The `knownKeys` are not pressed.
commands.pressNext = async ({ mayPress, selector, idleOnes, fruitfulKinds, knownKeys }) => {
  exploring = true;
  if (!home) {
    home = { href: location.href, pathname: location.pathname, state: history.state };
    timeSkipped = 0;
    knownKeys.forEach((key) => pressedKeys.add(key));
    if (mayPress && document.body) pressAndLearn(document.body);
  }

  const idle = new Set(idleOnes);
  const deadline = performance.now() + LONGEST_TURN;
  let hasPressed = false;
  lineUp(mayPress, selector, fruitfulKinds);
  while (waitingControls.length && performance.now() < deadline) {
    const control = waitingControls.shift();
    if (!control.element.isConnected && !control.ownKey) vanishedControls.push(control);
    if (!control.element.isConnected || pressedKeys.has(control.key)) continue;
    pressedKeys.add(control.key);
    lastPressed = control;
    hasPressed = true;

    const requestsBefore = requestCount;
    const isPatient = !idle.has(control.kind) && !idle.has(control.key);
    const hasChanged = await pressAndWatch(control, isPatient);
    const hasLeft = location.pathname !== home.pathname;
    if (requestCount > requestsBefore || hasLeft || (isPatient && hasChanged)) {
      return described(control);
    }
  }
  return hasPressed || waitingControls.length ? { kind: "", key: "" } : null;
};

// Has the last control pressed again, after whatever it has brought up.
commands.repeat = () => {
  pressedKeys.delete(lastPressed.key);
  const combined = lastPressed.element.matches("select option") ? choicesAfter(lastPressed) : [];
  waitingControls.unshift(...combined, lastPressed);
};

// Returns the keys that are done with, the controls that still wait, and those that have vanished.
commands.progress = () => {
  const unpressed = (controls) => controls.filter(({ key }) => !pressedKeys.has(key)).map(described);
  return [[...pressedKeys], unpressed(waitingControls), unpressed(vanishedControls)];
};

// Text boxes, whose scripts are often loaded only once they are used.

function isSearchBox(input) {
  return SEARCH.test(`${input.type} ${input.name} ${input.id} ${input.className} ${input.placeholder}`);
}

// Focuses the first text box that is of none of some kinds, and types one of the page's words into it if it
// is for a search. Returns its kind, or null if there is no such box.
commands.useTextBox = (triedKinds) => {
  exploring = true;
  const input = findAll(TEXT_BOXES).find((box) => !triedKinds.includes(`${kindOf(box)} ${box.name}`));
  if (!input) return null;

  const kind = `${kindOf(input)} ${input.name}`;
  hoverOver(input);
  input.focus();
  if (isSearchBox(input)) {
    const term = shownWords(document.body).find((word) => word.length >= SHORTEST_SEARCH);
    typeInto(input, term ?? "the");
  }
  return kind;
};
