// Run in a rendered page, which it leaves as it was. Returns HTML that shows the same with no scripts.
// `routes` has such HTML for each of the page's hash routes, which go inside it, to be shown by :target.
//
// What markup does not show is read from the live element, and then applied to its twin in a copy.
async (routes) => {
  // Numbers an element, so that its twin can be found.
  const MARK = "data-sitecrawl";
  // Marks a twin that holds a picture which a script made.
  const DRAWN = "data-sitecrawl-drawn";

  // Pixels by which a page must exceed the window for a lock on scrolling to be lifted.
  const LEAST_OVERFLOW = 100;

  const LOADS_SCRIPTS = [
    "script:not([type$='json' i])",
    "link[rel=modulepreload]",
    "link[rel=prefetch]",
    "link[as=script]",
    "link[as=fetch]",
  ].join(", ");
  const UNLOCKED = ";overflow:visible!important;position:static!important;pointer-events:auto!important";
  const ROUTE_STYLE =
    "body>.sitecrawl-home,body>.sitecrawl-route{height:100%}" +
    ".sitecrawl-route:not(:target),body:has(.sitecrawl-route:target)>.sitecrawl-home{display:none}";

  // The document and every shadow root in it.
  const roots = [document];
  for (const root of roots) {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) roots.push(element.shadowRoot);
    }
  }

  // For each live element, the functions that change its twin.
  const changes = new Map();

  function changeTwin(element, change) {
    if (!changes.has(element)) changes.set(element, []);
    changes.get(element).push(change);
  }

  function liveElements(selector) {
    return roots.flatMap((root) => [...root.querySelectorAll(selector)]);
  }

  // Styles that scripts have made.

  function textOfSheet(sheet) {
    const rules = [...sheet.cssRules].map((rule) => rule.cssText);
    return rules.join("\n").replace(/<\/style/gi, "<\\/style");
  }

  function styleElement(text) {
    const element = document.createElement("style");
    element.textContent = text;
    return element;
  }

  function keepStyles() {
    for (const element of liveElements("style")) {
      if (element.sheet && !element.textContent.trim()) {
        changeTwin(element, (twin) => {
          twin.textContent = textOfSheet(element.sheet);
        });
      }
    }

    for (const root of roots) {
      for (const sheet of root.adoptedStyleSheets) {
        changeTwin(root.host ?? document.head, (twin) => {
          const parent = root.host ? twin.querySelector("template").content : twin;
          parent.append(styleElement(textOfSheet(sheet)));
        });
      }
    }
  }

  // Pictures that scripts have made.

  // Returns a data: URL of what a canvas or an image shows, or null.
  function pictureOf(source, width, height) {
    try {
      let canvas = source;
      if (!source.toDataURL) {
        canvas = Object.assign(document.createElement("canvas"), { width, height });
        canvas.getContext("2d").drawImage(source, 0, 0);
      }
      return width && height ? canvas.toDataURL() : null;
    } catch {
      return null; // it holds a picture from another origin
    }
  }

  // Resolves to a data: URL for an element's blob: URL, or to null.
  async function dataOfBlob(url, element) {
    try {
      const response = await fetch(url);
      const reader = new FileReader();
      reader.readAsDataURL(await response.blob());
      return new Promise((resolve) => {
        reader.onloadend = () => resolve(reader.result);
      });
    } catch {
      return pictureOf(element, element.naturalWidth, element.naturalHeight);
    }
  }

  function keepCanvases() {
    for (const canvas of liveElements("canvas")) {
      const url = pictureOf(canvas, canvas.width, canvas.height);
      if (!url) continue;
      changeTwin(canvas, (twin) => {
        twin.setAttribute(DRAWN, "");
        twin.style.cssText += `;background:url(${url}) 0 0/100% 100% no-repeat`;
      });
    }
  }

  async function keepBlobs() {
    for (const element of liveElements("[src^='blob:'], [href^='blob:'], [style*='blob:']")) {
      for (const { name, value } of [...element.attributes]) {
        for (const [url] of value.matchAll(/blob:[^\s"')]+/g)) {
          const data = await dataOfBlob(url, element);
          if (!data) continue;
          changeTwin(element, (twin) => {
            twin.setAttribute(DRAWN, "");
            twin.setAttribute(name, twin.getAttribute(name).replace(url, data));
          });
        }
      }
    }
  }

  // With no scripts, nothing could close a notice that lies over the page.

  function unlockScrolling(hasOverlays) {
    for (const element of [document.documentElement, document.body]) {
      if (!element) continue;
      const { overflowY, position } = getComputedStyle(element);
      const isLocked = overflowY === "hidden" || position === "fixed";
      if (isLocked && (hasOverlays || element.scrollHeight > innerHeight + LEAST_OVERFLOW)) {
        changeTwin(element, (twin) => {
          twin.style.cssText += UNLOCKED;
        });
      }
    }
  }

  // The copy.

  function parse(source) {
    return new DOMParser().parseFromString(source, "text/html");
  }

  // Returns a copy of the page, in which the twin of each of `marked` has its index as its MARK.
  function copyPage(doctype, marked) {
    const html = document.documentElement;
    marked.forEach((element, index) => element.setAttribute(MARK, index));
    const startTag = html.cloneNode(false).outerHTML.replace(/<\/html>$/, "");
    const markup = doctype + startTag + html.getHTML({ shadowRoots: roots.slice(1) });
    marked.forEach((element) => element.removeAttribute(MARK));

    // A parser with scripts off would take what is inside <noscript> for elements, and end the head there.
    return parse(markup.replace(/<noscript\b.*?<\/noscript>/gis, ""));
  }

  function cleanAttributes(twin, hasOverlays) {
    for (const { name, value } of [...twin.attributes]) {
      const isHandler = name.startsWith("on") && name in twin;
      const isScriptLink = name === "href" && /^\s*javascript:/i.test(value);
      if (name === MARK || isHandler || isScriptLink || (name === "inert" && hasOverlays)) {
        twin.removeAttribute(name);
      } else if (name === "srcdoc") {
        twin.setAttribute("sandbox", "allow-same-origin");
      } else if (name === "href" && /^#!?\//.test(value)) {
        twin.setAttribute(name, value.split("?id=")[0]);
      }
    }
  }

  function finishCopy(copy, marked, hasOverlays) {
    const parts = [copy];
    for (const part of parts) {
      for (const template of part.querySelectorAll("template")) parts.push(template.content);

      for (const twin of part.querySelectorAll("*")) {
        const original = marked[twin.getAttribute(MARK)];
        for (const change of changes.get(original) ?? []) change(twin);
        cleanAttributes(twin, hasOverlays);
      }

      // Run again, scripts would build the page a second time, or wipe it when their server is not there.
      for (const element of part.querySelectorAll(`${LOADS_SCRIPTS}, meta[charset]`)) element.remove();
    }
  }

  // Replaces the copy's body with a section for each route. The first is the page with no route.
  function addRoutes(copy) {
    const sections = routes.map(([hash, source], index) => {
      const section = copy.createElement("div");
      if (index === 0) {
        section.className = "sitecrawl-home";
      } else {
        section.id = hash.slice(1);
        section.className = "sitecrawl-route";
      }
      section.append(...parse(source).body.childNodes);
      return section;
    });

    copy.body.replaceChildren(...sections);
    copy.head.append(styleElement(ROUTE_STYLE));
  }

  keepStyles();
  keepCanvases();
  await keepBlobs();

  const overlays = sitecrawl.obstacles();
  const hasOverlays = overlays.length > 0;
  for (const overlay of overlays) changeTwin(overlay, (twin) => twin.remove());
  unlockScrolling(hasOverlays);

  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  const marked = [...changes.keys()];
  const copy = copyPage(doctype, marked);
  finishCopy(copy, marked, hasOverlays);
  if (routes.length) addRoutes(copy);
  return doctype + copy.documentElement.outerHTML;
}
