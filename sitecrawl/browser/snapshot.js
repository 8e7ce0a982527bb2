// Run in a rendered page, which it leaves as it was. Returns HTML that shows the same with no scripts.
// `routes` has such HTML for each of the page's hash routes, which go inside it, to be shown by :target.
async (routes) => {
  const MARK = "data-sitecrawl", DRAWN = "data-sitecrawl-drawn";
  const roots = [document];
  for (const root of roots)
    for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.push(element.shadowRoot);
  const live = (selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]);
  const rules = (sheet) => [...sheet.cssRules].map((rule) => rule.cssText).join("\n").replace(/<\/style/gi, "<\\/style");
  const style = (text) => Object.assign(document.createElement("style"), { textContent: text });

  // What markup does not show is read from the live element, and then applied to its twin in the copy.
  const fixes = new Map();
  const fix = (element, change) => fixes.set(element, [...(fixes.get(element) ?? []), change]);
  const picture = (source, width, height) => {
    try {
      if (source.toDataURL) return width && height ? source.toDataURL() : null;
      const canvas = Object.assign(document.createElement("canvas"), { width, height });
      canvas.getContext("2d").drawImage(source, 0, 0);
      return picture(canvas, width, height);
    } catch { return null; } // it holds a picture from another origin
  };
  const blob = async (url) => {
    const reader = new FileReader();
    reader.readAsDataURL(await (await fetch(url)).blob());
    return new Promise((done) => (reader.onloadend = () => done(reader.result)));
  };

  for (const element of live("style"))
    if (element.sheet && !element.textContent.trim()) fix(element, (twin) => (twin.textContent = rules(element.sheet)));
  for (const root of roots)
    for (const sheet of root.adoptedStyleSheets)
      fix(root.host ?? document.head, (twin) => (root.host ? twin.querySelector("template").content : twin).append(style(rules(sheet))));
  for (const canvas of live("canvas")) {
    const url = picture(canvas, canvas.width, canvas.height);
    if (url) fix(canvas, (twin) => (twin.setAttribute(DRAWN, ""), (twin.style.cssText += `;background:url(${url}) 0 0/100% 100% no-repeat`)));
  }
  for (const element of live("[src^='blob:'], [href^='blob:'], [style*='blob:']"))
    for (const { name, value } of [...element.attributes])
      for (const [url] of value.matchAll(/blob:[^\s"')]+/g)) {
        const data = await blob(url).catch(() => picture(element, element.naturalWidth, element.naturalHeight));
        if (data) fix(element, (twin) => (twin.setAttribute(DRAWN, ""), twin.setAttribute(name, twin.getAttribute(name).replace(url, data))));
      }

  // With no scripts, nothing could close a notice that lies over the page.
  const NOTICE = /cookie|consent|gdpr|privacy|onetrust|didomi|usercentrics/i;
  const text = (element) => (element.innerText ?? "").trim();
  const overlays = live("body *").filter((element) => {
    if (!element.matches("dialog[open]") && (element.offsetParent || getComputedStyle(element).position != "fixed")) return false;
    const { width, height } = element.getBoundingClientRect(), own = text(element);
    if (!width || element.querySelector("main, article") || (own && own == text(document.body))) return false;
    const named = element.matches("dialog, [role$=dialog], [aria-modal=true]") || NOTICE.test(`${element.id} ${element.className}`);
    const asks = own.length < 1500 && NOTICE.test(own) && element.querySelector("button, a");
    const veil = width * height > 0.9 * innerWidth * innerHeight && !own && !element.matches(":has(img, canvas, video, svg), img, canvas, video");
    return named || asks || (veil && Number(getComputedStyle(element).zIndex) > 0);
  });
  for (const element of overlays) fix(element, (twin) => twin.remove());
  for (const element of [document.documentElement, document.body].filter(Boolean)) {
    const { overflowY, position } = getComputedStyle(element);
    if ((overflowY == "hidden" || position == "fixed") && (overlays.length || element.scrollHeight > innerHeight + 100))
      fix(element, (twin) => (twin.style.cssText += ";overflow:visible!important;position:static!important;pointer-events:auto!important"));
  }

  const marked = [...fixes.keys()], html = document.documentElement;
  marked.forEach((element, index) => element.setAttribute(MARK, index));
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  const markup = doctype + html.cloneNode(false).outerHTML.replace(/<\/html>$/, "") + html.getHTML({ shadowRoots: roots.slice(1) });
  marked.forEach((element) => element.removeAttribute(MARK));

  const parse = (source) => new DOMParser().parseFromString(source, "text/html");
  // A parser with scripts off would take what is inside <noscript> for elements, and end the head there.
  const copy = parse(markup.replace(/<noscript\b.*?<\/noscript>/gis, "")), parts = [copy];
  for (const part of parts) {
    for (const template of part.querySelectorAll("template")) parts.push(template.content);
    for (const element of part.querySelectorAll("*")) {
      for (const change of fixes.get(marked[element.getAttribute(MARK)]) ?? []) change(element);
      for (const { name, value } of [...element.attributes])
        if (name == MARK || (name.startsWith("on") && name in element) || (name == "inert" && overlays.length)) element.removeAttribute(name);
        else if (name === "srcdoc") element.setAttribute("sandbox", "allow-same-origin");
        else if (name === "href" && /^\s*javascript:/i.test(value)) element.removeAttribute(name);
        else if (name === "href" && /^#!?\//.test(value)) element.setAttribute(name, value.split("?id=")[0]);
    }
    // Run again, scripts would build the page a second time, or wipe it when their server is not there.
    const loaders = "script:not([type$='json' i]), link[rel=modulepreload], link[rel=prefetch], link[as=script], link[as=fetch]";
    for (const element of part.querySelectorAll(loaders + ", meta[charset]")) element.remove();
  }

  if (routes.length) {
    const section = (body, properties) => {
      const element = Object.assign(copy.createElement("div"), properties);
      element.append(...body.childNodes);
      return element;
    };
    const [home, ...others] = routes.map(([hash, source]) => [hash, parse(source).body]);
    copy.body.replaceChildren(section(home[1], { className: "sitecrawl-home" }), ...others.map(([hash, body]) => section(body, { id: hash.slice(1), className: "sitecrawl-route" })));
    copy.head.append(style("body>.sitecrawl-home,body>.sitecrawl-route{height:100%}.sitecrawl-route:not(:target),body:has(.sitecrawl-route:target)>.sitecrawl-home{display:none}"));
  }
  return doctype + copy.documentElement.outerHTML;
}
