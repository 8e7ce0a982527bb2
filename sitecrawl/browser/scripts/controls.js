// Finding a page's controls: whatever listens for a click or looks clickable, and the choices of its lists.

// Characters of a control's text that are read.
const LONGEST_LABEL = 200;
// Characters. Longer words are those of a card or a row, and not the name of what a button does.
const LONGEST_COMMAND = 60;

const GRABS = ["mousedown", "pointerdown"];
const CLICKS = ["click", ...GRABS, "mouseup", "pointerup", "dblclick"];
const BUTTONS = [
  "button, input[type=button], [role=tab], [role=button], [aria-expanded], [aria-haspopup]",
  "[data-toggle], [data-bs-toggle]",
].join(", ");
// These work with no script, though one may watch them.
const SWITCHES = "summary, label[for], option, input:is([type=radio], [type=checkbox], [type=range])";
const ENTRIES = "li, td, img, [tabindex]";
const TEXT_BOXES = "input:not([type]), input[type=text], input[type=search]";
const MAY_LOAD_MORE = `${BUTTONS}, summary, label[for], a, [onclick], [class*=more]:not(:has(a, button))`;

const RISKY_WORDS = [
  "delete|remove",
  "log.?(out|off)|sign.?(out|off)",
  "\\b(buy|order|pay|cart|basket|checkout)\\b",
  "subscribe|\\b(send|submit|vote|upvote|downvote|confirm)\\b",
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

// A listener on a container tells its clicks apart by selectors. Those are noted while a press is under way.
const delegatedSelectors = new Set();
let notesSelectors = false;

for (const name of ["closest", "matches"]) {
  beforeEachCall(Element.prototype, name, (element, selector) => {
    if (notesSelectors && CSS.supports(`selector(:is(${selector}))`)) delegatedSelectors.add(selector);
  });
}

function pressAndLearn(element) {
  notesSelectors = true;
  try {
    press(element);
  } finally {
    notesSelectors = false;
  }
}

// jQuery has a selector engine of its own, and lists its selectors with the element that listens.
function noteSelectorsOfJQuery(listener) {
  for (const { selector } of window.jQuery?._data?.(listener, "events")?.click ?? []) {
    if (selector) delegatedSelectors.add(selector);
  }
}

// Describing a control.

function labelOf(element) {
  const text = element.matches("input") ? element.value : element.textContent.slice(0, LONGEST_LABEL);
  const words = `${element.ariaLabel ?? ""} ${element.title ?? ""} ${text}`;
  return words.replace(/\s+/g, " ").trim();
}

// Controls of one kind do the like: the tabs of a bar, or the same button on many pages.
function kindOf(element) {
  const nameOf = (part) => `${part?.localName}.${part?.classList[0] ?? ""}`;
  const handler = element.getAttribute("onclick")?.match(/[\w.]+/) ?? "";
  const ownName = element.matches("button") ? labelOf(element).slice(0, LONGEST_COMMAND) : "";
  const parts = [nameOf(element.parentElement), element.parentElement?.id, nameOf(element), element.id];
  return [...parts, handler, ownName].join(" ").replace(/\d+/g, "");
}

// Telling what may be pressed.

function submitsForm(element) {
  const control = element.closest("button") ?? element.control ?? element;
  return control.form && /submit|reset|image|file/.test(control.type);
}

function leavesPage(element) {
  const link = element.closest("a[href]");
  return link && (!/^\s*(#|javascript:|$)/.test(link.getAttribute("href")) || /^#!?\//.test(link.hash));
}

function canPress(element) {
  return !element.disabled && !submitsForm(element) && !leavesPage(element);
}

function isButton(element) {
  return element.matches(BUTTONS) || listensFor(element, CLICKS);
}

// A press reaches the buttons around an element too.
function mayAct(element) {
  for (let part = element; part && part !== document.body; part = part.parentElement) {
    if (part !== element && !isButton(part) && !part.matches("a")) continue;
    const label = labelOf(part);
    if (label.length > LONGEST_COMMAND) return false;
    if (RISKY.test(label)) return true;
  }
  return false;
}

const pointers = new WeakMap(); // whether the cursor is a hand, for each element that was asked

function hasPointer(element) {
  if (!pointers.has(element)) pointers.set(element, getComputedStyle(element).cursor === "pointer");
  return pointers.get(element);
}

function jumpsWithinPage(element) {
  const hash = element.closest("a[href^='#']")?.getAttribute("href").slice(1);
  return !!hash && !!(document.getElementById(hash) ?? document.getElementsByName(hash)[0]);
}

function looksClickable(element) {
  if (element.matches("a[href]")) return !jumpsWithinPage(element);
  return hasPointer(element) && !(element.parentElement && hasPointer(element.parentElement));
}

// Returns whether an element may listen for clicks on behalf of its parts.
function isContainer(element) {
  return listensFor(element, CLICKS) && !element.matches(`${BUTTONS}, html, body`);
}

// Returns the children of an element, if they are a row or a list of the like.
function alikeChildren(element) {
  const children = [...element.children];
  const areAlike = children.length > 1 && children.every((child) => child.localName === children[0].localName);
  return areAlike ? children : [];
}

// Returns the parts of a container for which its listener may be meant.
function entriesOf(container) {
  return [...alikeChildren(container), ...container.querySelectorAll(ENTRIES)];
}

// Returns what a listener further out may take for a control, given the elements of the page.
function delegatedAmong(elements) {
  const containers = elements.filter(isContainer);
  const listeners = [window, document, document.documentElement, document.body].filter(
    (target) => target && listensFor(target, CLICKS),
  );
  if (!containers.length && !listeners.length) return new Set();

  [...containers, ...listeners].forEach(noteSelectorsOfJQuery);
  const selected = delegatedSelectors.size ? findAll(`body :is(${[...delegatedSelectors]})`) : [];
  const withData = elements.filter((element) => Object.keys(element.dataset ?? {}).length > 0);
  const entries = [...selected, ...withData, ...containers.flatMap(entriesOf)];
  return new Set(entries.filter((entry) => !jumpsWithinPage(entry)));
}

// Returns the controls in the order of the page. Those that are only guessed at have `isSure` off.
function findControls() {
  const elements = findAll(":not(html, body, head, head *, script, style, template, select, svg *)");
  const delegated = delegatedAmong(elements);

  const controls = [];
  for (const element of elements) {
    const isSwitch = element.matches(SWITCHES);
    if (isContainer(element) && alikeChildren(element).some(canPress)) continue; // their presses reach it

    const isInAList = delegated.has(element) && element.parentElement && isContainer(element.parentElement);
    const isSure = !isSwitch && (isButton(element) || looksClickable(element) || isInAList);
    if ((isSure || isSwitch || delegated.has(element)) && canPress(element)) controls.push({ element, isSure });
  }

  // The regions of a drawn map.
  for (const element of findAll("svg *")) {
    if (listensFor(element, CLICKS) && canPress(element)) controls.push({ element, isSure: true });
  }
  return controls;
}

// Returns the label of a control that a careful visitor leaves alone, or null if the page has none.
// The buttons of a form or a notice have no more of the page behind them.
commands.spared = ({ mayPress, selector }) => {
  const spared = findControls().find(({ element, isSure }) => {
    if (!isSure || element.closest(`form, ${NOTICES}`) || (selector && element.closest(selector))) return false;
    return !mayPress || mayAct(element);
  });
  return spared ? labelOf(spared.element).slice(0, LONGEST_COMMAND) : null;
};

function loadsMore(element) {
  const label = labelOf(element);
  return MORE.test(label) && label.length < LONGEST_COMMAND && element.offsetParent && canPress(element);
}

// Presses a button that loads more, if there is one. Returns how much the page held before, or else 0.
commands.more = () => {
  const button = findAll(MAY_LOAD_MORE).find(loadsMore);
  if (!button) return 0;

  const size = document.body?.innerHTML.length;
  press(button);
  return size;
};

// Returns the routes after a "#" that the page links to.
commands.routes = () =>
  ownLinks()
    .filter(isHashRoute)
    .map((link) => link.hash.split("?id=")[0])
    .filter((route) => !RISKY.test(route.replace(HARMLESS_IN_A_ROUTE, "")));

commands.isSelector = (selector) => {
  try {
    document.createDocumentFragment().querySelector(selector);
    return true;
  } catch {
    return false;
  }
};
