"use strict";
// reports/tables.py describes the data. Every string from it goes into a text node, never into markup.
// All that the reader has chosen is in the address's fragment, so that reloading, Back and sharing work.

const data = JSON.parse(document.getElementById("data").textContent);

// The fields of a row.
const GROUP = 0;
const CAUSE = 1;
const ADDRESS = 2;
const NUMBER = 3;
const NOTE = 4;
const SOURCES = 5;
const FILE = 6;
const REQUESTED = 7;

const ROWS_PER_PAGE = 50;
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB"];
const FILTERS = ["group", "cause", "page", "host", "folder"];
const VIEW_NAMES = {
  cause: "By cause",
  folder: "By folder",
  page: "By page",
  host: "By host",
  all: "Every URL",
};

// What the fragment says: the filters, `view`, `sort`, the search as `q`, and the table's page as `n`.
let state;
// The rows or totals that pass the filters, on all pages of the table.
let shown;
let columns;
// The rows before the search are kept, so that a keystroke does not filter and sort them again.
let beforeSearch = {};

// Text and elements.

const byId = (id) => document.getElementById(id);
const formatCount = (number) => number.toLocaleString("en");

function formatSize(bytes) {
  const power = Math.min(SIZE_UNITS.length - 1, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = power ? (bytes / 1024 ** power).toFixed(1) : bytes;
  return `${amount} ${SIZE_UNITS[power]}`;
}

// Nothing is decoded into spaces or invisible characters, so that no URL can pose as another.
function readable(url) {
  return url.replace(/(%[89A-F][0-9A-F])+/g, (escapes) => {
    try {
      const text = decodeURIComponent(escapes);
      return /[\p{C}\p{Z}]/u.test(text) ? escapes : text;
    } catch {
      return escapes;
    }
  });
}

function splitUrl(url) {
  const match = url.match(/^\w+:\/\/([^/]*)(.*)/s);
  if (match) return { host: match[1], rest: match[2] };
  return { host: url[0] === "/" ? data.site : "no host", rest: url };
}

// The site's own addresses are shown without their host.
function shortUrl(url) {
  const { host, rest } = splitUrl(url);
  return host === data.site ? rest : url;
}

const pathOf = (row) => shortUrl(row[ADDRESS]).replace(/^\w+:\/\//, "").split("#")[0];
const groupName = (row) => data.groups[row[GROUP]].name;
const causeName = (row) => data.causes[row[CAUSE]][0];
const pageOf = ([page]) => data.pages[page];
const placeOf = ([page, line]) => shortUrl(data.pages[page]) + (line ? `:${line}` : "");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const plain = (text) => make("bdi", {}, text);
const remark = (text) => make("div", { className: "soft" }, plain(text));

function link(url, text) {
  if (!/^https?:\/\//.test(url)) return plain(text);
  return make("a", { href: url, rel: "noreferrer" }, readable(text));
}

function badge(group) {
  const { name, tone } = data.groups[group];
  return make("span", { className: `badge ${tone}` }, name);
}

// Searching.

// A word matches only from the start of a word, so "ok" does not find "broken".
function wordPattern(word) {
  const start = /^[a-z]/i.test(word) ? "(?<![a-z])" : "";
  return new RegExp(start + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
}

// Returns the test of a text against the search, or null if nothing is searched for.
function searchTest() {
  const patterns = (state.q ?? "").split(/\s+/).filter(Boolean).map(wordPattern);
  if (!patterns.length) return null;
  return (text) => patterns.every((pattern) => pattern.test(text));
}

const withReadable = (text) => (text.includes("%") ? `${text} ${readable(text)}` : text);
const sourceText = ([page, , written, text]) => withReadable(`${data.pages[page]} ${written} ${text}`);

// The text that a search reads is kept on the row, which is faster to reach than an entry in a large Map.
function ownText(row) {
  row.ownText ??= withReadable(`${groupName(row)} ${causeName(row)} ${row[ADDRESS]} ${row[NOTE]}`);
  return row.ownText;
}

function wholeText(row) {
  row.wholeText ??= `${ownText(row)} ${row[SOURCES].map(sourceText).join(" ")}`;
  return row.wholeText;
}

// Filtering and summing.

// The folder or the script below the chosen folder, which is what a person could exclude.
function folderOf(row) {
  const path = pathOf(row);
  const start = (state.folder ?? "/").length;
  const length = path.slice(start).search(/[/?]/);
  if (length < 0) return state.folder ?? path.slice(0, 1);
  return path.slice(0, start + length + 1);
}

function sourcesOf(row) {
  if (!state.page) return row[SOURCES];
  return row[SOURCES].filter((source) => pageOf(source) === state.page);
}

// What a row is listed under, in each view.
const KEYS = {
  cause: (row) => [causeName(row)],
  // A row that no page links to stands for itself.
  page: (row) => (row[SOURCES].length ? sourcesOf(row).map(pageOf) : [row[ADDRESS]]),
  host: (row) => [splitUrl(row[ADDRESS]).host],
  folder: (row) => [folderOf(row)],
};

function passes(row, filter) {
  if (filter === "folder") return pathOf(row).startsWith(state.folder);
  return KEYS[filter](row).includes(state[filter]);
}

function keysOf(row, view, matches) {
  // Where the search has found a row by some of its pages, the others do not count.
  if (view === "page" && matches && !matches(ownText(row))) {
    const found = sourcesOf(row).filter((source) => matches(`${ownText(row)} ${sourceText(source)}`));
    return found.map(pageOf);
  }
  return KEYS[view](row);
}

const heaviestFirst = (a, b) => b.bytes - a.bytes || b.requests - a.requests;
const worstFirst = (a, b) =>
  a.worst - b.worst || b.toMend - a.toMend || heaviestFirst(a, b) || b.links - a.links;
const mostToMendFirst = (a, b) => b.toMend - a.toMend || b.urls - a.urls || worstFirst(a, b);
const USUAL_ORDER = { folder: heaviestFirst, cause: worstFirst, page: mostToMendFirst, host: mostToMendFirst };

function totalsOf(rows, view, matches) {
  const totals = new Map();

  for (const row of rows) {
    const links = view === "page" ? 1 : sourcesOf(row).length;
    let previousKey;

    // A page may link to a URL several times. Sorting puts those together, so that the URL counts once.
    for (const key of keysOf(row, view, matches).toSorted()) {
      if (!totals.has(key)) {
        totals.set(key, { key, row, worst: row[GROUP], urls: 0, links: 0, toMend: 0, bytes: 0, requests: 0 });
      }

      const total = totals.get(key);
      total.worst = Math.min(total.worst, row[GROUP]);
      total.links += links;
      total.requests += row[REQUESTED] ?? 0;
      if (key !== previousKey) total.urls += 1;
      if (data.groups[row[GROUP]].mend) total.toMend += links || 1;
      if (data.sizes) total.bytes += row[NUMBER] ?? 0;
      previousKey = key;
    }
  }

  return [...totals.values()].sort(USUAL_ORDER[view]);
}

function countByGroup(rows) {
  const counts = data.groups.map(() => 0);
  for (const row of rows) counts[row[GROUP]] += 1;
  return counts;
}

// `order` is a column's number, counted from 1. It is negative for the largest first.
function sorted(rows, order) {
  const column = columns[Math.abs(order) - 1];
  if (!column) return rows;

  const sign = Math.sign(order);
  const keyed = rows.map((row) => [column.value(row), row]);
  keyed.sort((a, b) => sign * ((a[0] > b[0]) - (a[0] < b[0])));
  return keyed.map(([, row]) => row);
}

function rowsBeforeSearch(view, activeFilters, order) {
  const choice = addressWith({ q: null, group: null });

  if (beforeSearch.choice !== choice) {
    const filters = activeFilters.filter((filter) => filter !== "group");
    const rows = data.rows.filter((row) => filters.every((filter) => passes(row, filter)));
    beforeSearch = { choice, rows: view === "all" ? sorted(rows, order) : rows };
  }
  return beforeSearch.rows;
}

// Columns. Each has a `value` to sort by, a `cell` to show, and a `text` to save if that is not the value.

function sourceNodes(source) {
  const [, , written, text] = source;
  const details = [];
  if (written) details.push(`as ${written}`);
  if (text) details.push(`“${text}”`);

  const nodes = [link(pageOf(source), placeOf(source))];
  if (details.length) nodes.push(remark(details.join(" ")));
  return nodes;
}

function sourcesCell(row) {
  const sources = sourcesOf(row);
  if (!sources.length) return [];
  if (sources.length === 1) return sourceNodes(sources[0]);

  const matches = searchTest();
  const found = matches && sources.find((source) => matches(sourceText(source)));
  const first = found || sources[0];

  const summary = make("summary", { className: "soft" }, `and ${formatCount(sources.length - 1)} more`);
  const more = make("details", {}, summary);
  const listTheRest = () => {
    const list = make("ul");
    for (const source of sources) {
      if (source !== first) list.append(make("li", {}, ...sourceNodes(source)));
    }
    more.append(list);
  };
  more.addEventListener("toggle", listTheRest, { once: true });

  return [...sourceNodes(first), more];
}

function noteCell(row) {
  const nodes = [];
  if (row[FILE]) {
    const href = data.copy + row[FILE].split("/").map(encodeURIComponent).join("/");
    nodes.push(make("div", {}, make("a", { href }, row[FILE])));
  }
  if (row[NOTE]) nodes.push(plain(row[NOTE]));
  return nodes;
}

function numberCell(row) {
  if (row[NUMBER] === null) return [];
  return [data.sizes ? formatSize(row[NUMBER]) : row[NUMBER]];
}

function rowColumns() {
  const [resultName, urlName, numberName, noteName, sourcesName] = data.columns;
  return [
    {
      name: resultName,
      role: "result",
      value: (row) => row[GROUP],
      text: groupName,
      cell: (row) => [badge(row[GROUP])],
    },
    {
      name: urlName,
      role: "name",
      value: (row) => row[ADDRESS],
      cell: (row) => [link(row[ADDRESS], shortUrl(row[ADDRESS]))],
    },
    {
      name: numberName,
      role: "number",
      value: (row) => row[NUMBER] ?? -1,
      text: (row) => row[NUMBER] ?? "",
      cell: numberCell,
    },
    {
      name: noteName,
      role: "words",
      value: (row) => [row[FILE], row[NOTE]].filter(Boolean).join("; "),
      cell: noteCell,
    },
    {
      name: sourcesName,
      role: "words",
      value: (row) => -sourcesOf(row).length,
      text: (row) => sourcesOf(row).map(placeOf).join(" "),
      cell: sourcesCell,
    },
  ];
}

// A total's name is the link to its rows, or to the folders below it.
function keyCell(total, view) {
  const isSubfolder = view === "folder" && total.key !== (state.folder ?? "/");
  const href = addressWith({ [view]: total.key, view: isSubfolder ? "folder" : "all" });
  const nodes = [make("a", { href }, plain(readable(shortUrl(total.key))))];

  const [, explanation] = data.causes[total.row[CAUSE]];
  if (view === "cause" && explanation) nodes.push(remark(explanation));
  return nodes;
}

function sumColumn(name, field, format = formatCount) {
  return {
    name,
    role: "number",
    value: (total) => total[field],
    cell: (total) => (total[field] ? [format(total[field])] : []),
  };
}

function totalColumns(view) {
  const list = [];

  if (view !== "folder") {
    list.push({
      name: view === "cause" ? data.columns[0] : "Worst",
      role: "result",
      value: (total) => total.worst,
      text: (total) => data.groups[total.worst].name,
      cell: (total) => [badge(total.worst)],
    });
  }

  list.push({
    name: view[0].toUpperCase() + view.slice(1),
    role: "name",
    value: (total) => total.key,
    cell: (total) => keyCell(total, view),
  });

  if (view === "page" || view === "host") list.push(sumColumn("To mend", "toMend"));
  list.push(sumColumn("URLs", "urls"));

  if (data.sizes) {
    list.push(sumColumn("Requests", "requests"), sumColumn("Size", "bytes", formatSize));
  } else if (view !== "page") {
    list.push(sumColumn("Links", "links"));
  }
  return list;
}

// From the address to the page, and back.

// Any change leads to the table's first page, and another view has its own order.
function addressWith(change) {
  const sort = "view" in change ? null : state.sort;
  const choices = Object.entries({ ...state, n: null, sort, ...change });
  return "#" + new URLSearchParams(choices.filter(([, value]) => value));
}

function goTo(address, historyMethod = "pushState") {
  history[historyMethod](null, "", address);
  showAddress();

  const results = byId("results");
  if (results.getBoundingClientRect().top < 0) results.scrollIntoView();
}

const choose = (change, historyMethod) => goTo(addressWith(change), historyMethod);

function showAddress() {
  state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = data.views.includes(state.view) ? state.view : "cause";
  const activeFilters = FILTERS.filter((filter) => state[filter]);
  const order = Number(state.sort);
  const matches = searchTest();
  columns = view === "all" ? rowColumns() : totalColumns(view);

  shown = rowsBeforeSearch(view, activeFilters, order);
  if (matches) shown = shown.filter((row) => matches(wholeText(row)));

  // Each tile says what choosing it would show, so it is counted before the group is applied.
  drawGroups(countByGroup(shown));
  if (state.group) shown = shown.filter((row) => groupName(row) === state.group);
  if (view !== "all") shown = sorted(totalsOf(shown, view, matches), order);

  drawTools(view);
  drawFilters(activeFilters);
  drawHead(order);
  drawRows();
  drawPagers();
}

// Drawing.

function drawGroups(counts) {
  for (const tile of byId("groups").children) {
    tile.firstChild.textContent = formatCount(counts[tile.value]);
    tile.ariaPressed = tile.name === state.group;
  }
}

function drawTools(view) {
  const query = state.q ?? "";
  if (byId("search").value !== query) byId("search").value = query;

  for (const [index, button] of [...byId("views").children].entries()) {
    button.ariaPressed = data.views[index] === view;
  }
}

function drawFilters(activeFilters) {
  const buttons = activeFilters.map((filter) => {
    const onclick = () => {
      choose({ [filter]: null });
      byId("search").focus({ preventScroll: true });
    };
    const label = plain(`${filter}: ${readable(shortUrl(state[filter]))}`);
    return make("button", { onclick, title: "Remove this filter" }, label, " ×");
  });
  byId("filters").replaceChildren(...buttons);
}

function headCell({ name, role }, number, order) {
  let ariaSort = null;
  let nextOrder = role === "number" ? -number : number;
  if (Math.abs(order) === number) {
    ariaSort = order < 0 ? "descending" : "ascending";
    nextOrder = -order;
  }

  const button = make("button", { onclick: () => choose({ sort: nextOrder }) }, name);
  return make("th", { scope: "col", className: role, ariaSort }, button);
}

function drawHead(order) {
  const head = byId("head");
  const focused = [...head.querySelectorAll("button")].indexOf(document.activeElement);
  head.replaceChildren(...columns.map((column, index) => headCell(column, index + 1, order)));
  head.querySelectorAll("button")[focused]?.focus();
}

const lastPage = () => Math.max(0, Math.ceil(shown.length / ROWS_PER_PAGE) - 1);
const nearestPage = (page) => Math.min(Math.max(0, page), lastPage());
const currentPage = () => nearestPage(parseInt(state.n) || 0);

function tableRow(row) {
  const cells = columns.map(({ name, role, cell }) => {
    const element = make("td", { className: role }, ...cell(row));
    element.dataset.name = name;
    return element;
  });
  return make("tr", {}, ...cells);
}

function drawRows() {
  const start = currentPage() * ROWS_PER_PAGE;
  const rows = shown.slice(start, start + ROWS_PER_PAGE);
  byId("rows").replaceChildren(...rows.map(tableRow));

  const range = `${formatCount(start + 1)}–${formatCount(start + rows.length)}`;
  byId("count").textContent = shown.length ? `${range} of ${formatCount(shown.length)}` : "0 rows";
  byId("empty").hidden = shown.length > 0;
}

function drawPagers() {
  for (const pager of document.querySelectorAll(".pager")) {
    const [previous, next] = pager.children;
    pager.hidden = !lastPage();
    // Not "disabled", which would take the keyboard's focus away.
    previous.ariaDisabled = currentPage() === 0;
    next.ariaDisabled = currentPage() === lastPage();
  }
}

// Saving.

// An apostrophe goes before whatever a spreadsheet would take for a formula.
function csvField(value) {
  const harmless = String(value).replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r])/, "'");
  return `"${harmless.replaceAll('"', '""')}"`;
}

// Every row that the filters let through, on all pages.
function saveCsv() {
  const names = columns.map(({ name }) => name);
  const records = shown.map((row) => columns.map(({ text, value }) => (text ?? value)(row)));
  const lines = [names, ...records].map((fields) => fields.map(csvField).join(",") + "\r\n");

  const file = new Blob(["\ufeff", lines.join("")], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "report.csv" }).click();
}

// Setting up.

function addGroupTiles() {
  const counts = countByGroup(data.rows);
  for (const [index, { name, tone }] of data.groups.entries()) {
    if (!counts[index]) continue;

    const onclick = () => choose({ group: state.group === name ? null : name });
    const properties = { className: `group ${tone}`, name, value: index, onclick };
    byId("groups").append(make("button", properties, make("b"), name));
  }
}

function turnPage(step) {
  choose({ n: nearestPage(currentPage() + step) }, "replaceState");

  const [previous, next] = document.querySelector(".pager").children;
  (step < 0 ? previous : next).focus();
}

function openTotal(event) {
  const href = event.target.closest("a")?.getAttribute("href");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!href?.startsWith("#") || opensElsewhere) return;

  event.preventDefault();
  goTo(href);
  byId("filters").lastChild.focus({ preventScroll: true });
}

function focusSearchOnSlash(event) {
  if (event.key !== "/" || event.target === byId("search")) return;

  event.preventDefault();
  byId("search").focus();
}

function followHistory() {
  showAddress();
  if (document.activeElement === document.body) {
    byId("views").querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  }
}

addGroupTiles();
for (const view of data.views) {
  byId("views").append(make("button", { onclick: () => choose({ view }) }, VIEW_NAMES[view]));
}
for (const pager of document.querySelectorAll(".pager")) {
  const [previous, next] = pager.children;
  previous.onclick = () => turnPage(-1);
  next.onclick = () => turnPage(1);
}

byId("search").oninput = () => choose({ q: byId("search").value }, "replaceState");
byId("save").onclick = saveCsv;
byId("rows").onclick = openTotal;
document.onkeydown = focusSearchOnSlash;
window.onpopstate = followHistory;

showAddress();
