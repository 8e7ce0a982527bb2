// Goes before the scripts of a page that has a router, and acts only on file://, where routers cannot work.
// Lines that start with // are taken out, and the rest are joined with one space into each saved page.
((scriptsOff, samples) => {
  if (location.protocol != "file:") return;

  const key = "sitecrawl " + location.pathname;
  try { scriptsOff ||= sessionStorage[key]; } catch {}
  if (scriptsOff)
    return new MutationObserver((changes) => {
      for (const change of changes)
        for (const node of change.addedNodes)
          if (node.localName == "script") node.type = "text/plain";
    }).observe(document, { childList: true, subtree: true });

  // Scripts may stay, but a click on a link to another page is the browser's to follow.
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[href]");
    if (link?.protocol == "file:" && link.pathname != location.pathname && /\.x?html?$/.test(link.pathname))
      event.stopImmediatePropagation();
  }, true);

  // If they wipe over a third of the page's text, or turn its links back into the site's own,
  // it is opened again without them.
  const check = () => {
    let text = "";
    const nodes = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (nodes.nextNode())
      if (nodes.currentNode.parentNode.localName != "script") text += nodes.currentNode.data;
    text = text.replace(/\s+/g, "");

    const wiped = samples.filter((sample) => !text.includes(sample)).length > samples.length / 3;
    const links = [...document.links].map((link) => link.getAttribute("href"));
    const rooted = links.filter((href) => /^\/(?!\/)/.test(href)).length;
    if (wiped || rooted > links.filter((href) => /^[^:#/][^:]*\.x?html?(#|$)/.test(href)).length)
      (sessionStorage[key] = 1), location.reload();
  };

  // A router draws soon after loading, and may clear the page a moment before it fills it again.
  addEventListener("load", () => {
    let timer = setTimeout(check);
    const changes = new MutationObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(check, 10);
    });
    changes.observe(document, { childList: true, subtree: true, attributeFilter: ["href"] });
    setTimeout(() => {
      changes.disconnect();
      check();
    }, 2000);
  });
})
