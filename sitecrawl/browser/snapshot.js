// Run in a rendered page. Returns it as HTML that shows the same with no scripts.
() => {
  const roots = [document];
  for (const root of roots)
    for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.push(element.shadowRoot);
  const rules = (sheet) => [...sheet.cssRules].map((rule) => rule.cssText).join("\n").replace(/<\/style/gi, "<\\/style");

  for (const root of roots) {
    // Rules that scripts gave to the browser directly are in no element's text.
    for (const style of root.querySelectorAll("style"))
      if (style.sheet && !style.textContent.trim()) style.textContent = rules(style.sheet);
    for (const sheet of root.adoptedStyleSheets) {
      const style = Object.assign(document.createElement("style"), { textContent: rules(sheet) });
      (root.body ?? root).append(style);
    }
    // Run again, scripts would build the page a second time, or wipe it when their server is not there.
    const loaders = "script:not([type$='json' i]), link[rel=modulepreload], link[as=script], link[as=fetch]";
    for (const element of root.querySelectorAll(loaders + ", noscript, meta[charset]")) element.remove();
    for (const element of root.querySelectorAll("*"))
      for (const { name, value } of [...element.attributes])
        if (name.startsWith("on") && name in element) element.removeAttribute(name);
        else if (name === "srcdoc") element.setAttribute("sandbox", "allow-same-origin");
        else if (name === "href" && /^\s*javascript:/i.test(value)) element.removeAttribute(name);
  }

  const html = document.documentElement;
  const opening = html.cloneNode(false).outerHTML.replace(/<\/html>$/, "");
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  return `${doctype}${opening}${html.getHTML({ shadowRoots: roots.slice(1) })}</html>`;
}
