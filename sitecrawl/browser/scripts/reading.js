// What a page shows: its words, pictures and links, and its first screen.

const NAMED_AS_NOTICE = /cookie|consent|gdpr|privacy|onetrust|didomi|usercentrics/i;
const NOTICES = [
  "[role$=dialog]",
  ":is([id*=cookie i], [class*=cookie i], [id*=consent i], [class*=consent i]):not(html, body)",
].join(", ");
// Characters. An overlay with more text is not taken for a notice by its words.
const LONGEST_NOTICE = 1500;
// The share of the window that an empty overlay must cover to be a veil.
const VEIL_SHARE = 0.9;
// Pieces of text that are looked at for the first screen, which seldom has any from further on.
const MOST_TEXTS = 5000;

// Returns the matching elements, also those in shadow roots.
function findAll(selector) {
  const roots = [document];
  const found = [];
  for (const root of roots) {
    for (const element of root.querySelectorAll(selector)) found.push(element);
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) roots.push(element.shadowRoot);
    }
  }
  return found;
}

function isShown(element) {
  return element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
}

function shownText(element) {
  return (element?.innerText ?? "").trim();
}

function wordsIn(text) {
  return text.toLowerCase().match(/\p{L}{2,}/gu) ?? [];
}

function shownWords(element) {
  return wordsIn(shownText(element));
}

// Returns the words of the page that none of some elements has.
function wordsOutside(elements) {
  const theirs = new Set(elements.flatMap(shownWords));
  return [...new Set(shownWords(document.body))].filter((word) => !theirs.has(word));
}

// Links.

function ownLinks() {
  return findAll("a[href]").filter((link) => link.origin === location.origin);
}

function pageOf(link) {
  return link.href.split("#")[0];
}

function isHashRoute(link) {
  return pageOf(link) === pageOf(location) && /^#!?\//.test(link.hash);
}

// What lies over the page.

function floats(element) {
  if (element.matches("dialog[open]")) return true;
  return !element.offsetParent && getComputedStyle(element).position === "fixed";
}

// Returns what floats over the page and is not the page itself.
function overlays() {
  return findAll("body *").filter((element) => {
    if (!floats(element) || !element.getBoundingClientRect().width) return false;
    const text = shownText(element);
    const isTheWholePage = text && text === shownText(document.body);
    return !isTheWholePage && !element.querySelector("main, article");
  });
}

function isNotice(overlay) {
  if (overlay.matches("dialog, [role$=dialog], [aria-modal=true]")) return true;
  if (NAMED_AS_NOTICE.test(`${overlay.id} ${overlay.className}`)) return true;

  const text = shownText(overlay);
  return text.length < LONGEST_NOTICE && NAMED_AS_NOTICE.test(text) && !!overlay.querySelector("button, a");
}

function isVeil(overlay) {
  const { width, height } = overlay.getBoundingClientRect();
  const fillsWindow = width * height > VEIL_SHARE * innerWidth * innerHeight;
  const isEmpty = !shownText(overlay) && !overlay.matches(":has(img, canvas, video, svg), img, canvas, video");
  return fillsWindow && isEmpty && Number(getComputedStyle(overlay).zIndex) > 0;
}

// Returns what a snapshot must leave out, as with no scripts nothing could close it.
commands.obstacles = () => overlays().filter((overlay) => isNotice(overlay) || isVeil(overlay));

// Returns the words of the page itself, without those of whatever has popped up.
commands.ownWords = () => wordsOutside(overlays());

// Returns the words and the number of pictures that show. A consent notice is no part of the page.
commands.look = () => {
  if (!document.body?.checkVisibility({ opacityProperty: true })) return [[], 0];

  const pictures = [...document.images].filter(
    (image) => image.naturalWidth > 1 && image.offsetWidth > 1 && !image.closest(NOTICES),
  );
  return [wordsOutside([...document.querySelectorAll(NOTICES)]), pictures.length];
};

// The first screen.

const hiddenNotices = new Map(); // each with the style that it had

function isOnScreen(text) {
  const range = document.createRange();
  range.selectNodeContents(text);
  const line = range.getClientRects()[0];
  if (!line || line.bottom < 0 || line.top > innerHeight) return false;

  const topmost = document.elementFromPoint(line.left + line.width / 2, line.top + line.height / 2);
  return text.parentElement.contains(topmost) && isShown(text.parentElement);
}

// Gets the page ready for a screenshot. Returns the number of words on the screen that nothing covers.
commands.pose = () => {
  for (const animation of document.getAnimations()) {
    const canEnd = animation.playbackRate && Number.isFinite(animation.effect?.getComputedTiming().endTime);
    if (canEnd) animation.finish();
  }
  for (const notice of overlays().filter(isNotice)) {
    hiddenNotices.set(notice, notice.getAttribute("style"));
    notice.style.setProperty("display", "none", "important");
  }

  const texts = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
  let count = 0;
  for (let seen = 0; seen < MOST_TEXTS && texts.nextNode(); seen++) {
    const text = texts.currentNode;
    if (text.data.trim() && isOnScreen(text)) count += wordsIn(text.data).length;
  }
  return count;
};

// Shows the notices again, and resolves to the brightness of each cell of a screenshot, row by row.
commands.develop = async ([screenshot, columns, rows]) => {
  for (const [notice, style] of hiddenNotices) {
    if (notice.getAttribute("style") && style === null) notice.removeAttribute("style");
    else notice.setAttribute("style", style);
  }
  hiddenNotices.clear();

  const jpeg = new Blob([Uint8Array.from(atob(screenshot), (letter) => letter.charCodeAt(0))]);
  const size = { resizeWidth: columns, resizeHeight: rows, resizeQuality: "medium" };
  const canvas = new OffscreenCanvas(columns, rows).getContext("2d", { willReadFrequently: true });
  canvas.drawImage(await createImageBitmap(jpeg, size), 0, 0);

  const colours = canvas.getImageData(0, 0, columns, rows).data;
  const cells = [];
  for (let index = 0; index < colours.length; index += 4) {
    const [red, green, blue] = colours.subarray(index, index + 3);
    cells.push(Math.round((red + green + blue) / 3));
  }
  return btoa(cells.map((cell) => String.fromCharCode(cell)).join(""));
};
