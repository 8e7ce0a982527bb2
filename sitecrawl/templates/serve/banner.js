/* This is inside XHTML too, so it has no "less than" sign and no ampersand. */
(function (banner) {
  const root = document.documentElement;

  /* An app may draw the whole page anew. Outside the body, the bar is no part of the page's text. */
  function keep() {
    if (banner.parentNode !== root) root.append(banner);
  }

  /* At the end of a page the bar moves to the top, so that it never covers the last lines. */
  function stepAside() {
    const page = document.scrollingElement || root;
    const isAtTheEnd = scrollY > 0 ? scrollY + innerHeight > page.scrollHeight - banner.offsetHeight : false;
    banner.style.setProperty("top", isAtTheEnd ? "0" : "auto", "important");
    banner.style.setProperty("bottom", isAtTheEnd ? "auto" : "0", "important");
  }

  const keeping = setInterval(keep, 500);
  keep();
  addEventListener("scroll", stepAside, { passive: true });
  banner.querySelector("button").addEventListener("click", function () {
    clearInterval(keeping);
    banner.remove();
  });
})(document.currentScript.previousSibling);
