// The themes give some controls a label that differs from their visible text, which defeats voice control.
addEventListener("DOMContentLoaded", () => {
  for (const control of document.querySelectorAll(".search-button-field, .cell summary")) {
    control.removeAttribute("aria-label");
  }
  for (const icon of document.querySelectorAll(".theme-switch")) {
    icon.removeAttribute("title");
    icon.querySelector("title")?.remove(); // once Font Awesome has turned it into SVG
  }
});

// A link to something folded unfolds it.
(() => {
  function reveal() {
    const target = document.getElementById(location.hash.slice(1));
    if (!target) return;
    // A further topic's anchor is on the section around its fold.
    const topic = target.closest("section")?.querySelector(":scope > details.further");
    let box = target.closest("details") ?? topic;
    if (!box) return;
    for (; box; box = box.parentElement?.closest("details")) box.setAttribute("open", "");
    target.scrollIntoView({ behavior: "instant" });
  }
  addEventListener("DOMContentLoaded", reveal);
  addEventListener("hashchange", reveal);
  addEventListener("click", ({ target }) => {
    const link = target instanceof Element && target.closest("a[href]");
    if (!(link instanceof HTMLAnchorElement)) return;
    link.closest("dialog")?.close(); // a phone's drawer would go on covering the page
    if (link.href === location.href) reveal(); // no hashchange follows
  });
})();

// A picture that has to scroll can be reached, and so scrolled, by keyboard.
addEventListener("DOMContentLoaded", () => {
  const watcher = new ResizeObserver((changes) => {
    for (const { target: frame } of changes) {
      const scrolls = frame.scrollWidth > frame.clientWidth;
      const attributes = { tabindex: "0", role: "group", "aria-label": "Picture, which scrolls sideways" };
      for (const [name, value] of Object.entries(attributes)) {
        if (scrolls) frame.setAttribute(name, value);
        else frame.removeAttribute(name);
      }
    }
  });
  for (const frame of document.querySelectorAll(".picture")) watcher.observe(frame);
});

// A table that is too wide says that it scrolls. On a phone its rows become cards instead.
(() => {
  function markWideTables() {
    const frames = [...document.querySelectorAll("article .pst-scrollable-table-container")];
    for (const frame of frames) frame.classList.remove("too-wide");
    for (const frame of frames.filter((one) => one.scrollWidth > one.clientWidth + 1)) {
      frame.classList.add("too-wide");
      const headings = frame.querySelectorAll("thead th");
      for (const cell of frame.querySelectorAll("td")) {
        cell.dataset.heading = headings[cell.cellIndex]?.textContent?.trim() ?? "";
      }
    }
  }
  addEventListener("load", markWideTables);
  addEventListener("resize", markWideTables);
  addEventListener("toggle", markWideTables, { capture: true });
})();

// From a folder, a browser opens a text file that it was asked to download. It does save a file that
// a script has made, so downloads.py writes each one as a script too, which calls saveDownload.
/** @param {string} name @param {string} base64 */
function saveDownload(name, base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[download][href]");
  if (!(link instanceof HTMLAnchorElement) || link.protocol !== "file:") return;
  const top = new URL(document.documentElement.dataset.content_root ?? "", location.href);
  const path = link.pathname.slice(top.pathname.length);
  if (path.endsWith(".gz")) return;
  event.preventDefault();
  const src = new URL(`_static/downloads/${path.replaceAll(".", "-")}.js`, top).href;
  const onerror = () => location.assign(link.href);
  document.head.append(Object.assign(document.createElement("script"), { src, onerror }));
});

// Paper is white, whatever the theme.
addEventListener("beforeprint", () => {
  const { dataset } = document.documentElement;
  const theme = dataset.theme;
  dataset.theme = "light";
  addEventListener("afterprint", () => (dataset.theme = theme), { once: true });
});
