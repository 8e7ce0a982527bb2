// The app works without this script. It only keeps a screen up to date without moving what a user is about to press.

// Milliseconds between two drawings of a live screen.
const INTERVAL = 1000;

// Makes an element like its newer self, and keeps the parts that it can, with their focus.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) {
    old.replaceWith(fresh);
    return;
  }

  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue; // the user has chosen that
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }

  const freshNodes = [...fresh.childNodes];
  if (old.hasAttribute("data-keyed")) updateRows(old, fresh);
  else if (old.childNodes.length !== freshNodes.length) old.replaceChildren(...freshNodes);
  else [...old.childNodes].forEach((node, index) => update(node, freshNodes[index]));
}

// A new row goes to the end, and one that has gone stays for as long as the user is in the list.
function updateRows(list, fresh) {
  const rows = new Map([...list.children].map((row) => [row.id, row]));
  for (const row of [...fresh.children]) {
    if (rows.has(row.id)) update(rows.get(row.id), row);
    else list.append(row);
    rows.delete(row.id);
  }
  if (!list.matches(":hover, :focus-within")) rows.forEach((row) => row.remove());
}

function screenOf(page) {
  return page.getElementById("top")?.dataset.screen;
}

async function drawAnew() {
  try {
    const answer = await fetch(location.href);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!screenOf(page)) throw new Error("another app has this port now");
    if (screenOf(page) === "working") return;
    if (screenOf(page) !== screenOf(document)) {
      location.replace(answer.url);
      return;
    }

    document.title = page.title;
    for (const part of page.querySelectorAll("#top, header, [data-part]")) {
      update(part.id ? document.getElementById(part.id) : document.querySelector("header"), part);
    }
    document.getElementById("closed").hidden = true;
  } catch {
    document.getElementById("closed").hidden = false;
  }
}

async function keepUpToDate() {
  if (document.querySelector("[data-live]") && !document.hidden) await drawAnew();
  setTimeout(keepUpToDate, INTERVAL);
}

setTimeout(keepUpToDate, INTERVAL);

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.hasAttribute("data-in-place")) {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form));
    const answer = await fetch(form.action, { method: "POST", body }).catch(() => null);
    if (answer?.ok) await drawAnew();
    else form.submit();
  } else if (form.dataset.meanwhile) {
    form.querySelector("[role=status]").textContent = form.dataset.meanwhile;
  }
});

// The equal command follows the form of a save.
addEventListener("input", async (event) => {
  const command = document.getElementById("command");
  if (!command || !event.target.form) return;

  const texts = [...new FormData(event.target.form)].filter(([, value]) => typeof value === "string");
  const asked = (command.dataset.asked = String(new URLSearchParams(texts)));
  const answer = await fetch(command.dataset.from, { method: "POST", body: new URLSearchParams(texts) });
  const text = await answer.text();
  if (asked === command.dataset.asked) command.textContent = text;
});
