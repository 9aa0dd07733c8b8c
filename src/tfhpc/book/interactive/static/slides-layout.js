// Fits the slides to their frames. One that is too long is split, so that its type stays legible.
const layOutSlides = (() => {
  const LEGIBLE = 23; // px, which is 18 on a screen that is 1024 wide
  const [LAST_RESORT, USUAL, LARGEST] = [12, 26, 38];
  const LETTER_WIDTH = 0.603; // of monospaced type, in ems
  const UNBROKEN = "p, li, tr, thead, figure, .line, .code-block-caption";
  const SLIDE_COST = 10; // of one more slide, in the units of breakCost

  /** @param {Element} slide */
  const contentOf = (slide) => /** @type {HTMLElement} */ (slide.querySelector(".content"));
  /** @param {Element} slide */
  const roomIn = (slide) => slide.querySelector(".frame")?.clientHeight ?? 0;
  /** @param {Element} slide */
  const spareIn = (slide) => roomIn(slide) - contentOf(slide).offsetHeight;
  /** @param {Element} line */
  const indentOf = (line) => Number(/** @type {HTMLElement} */ (line).style.getPropertyValue("--indent"));

  /** Code grows with the prose, but not so far that a line wraps.
   * @param {HTMLElement} slide @param {number} size */
  function setType(slide, size) {
    const lengths = [...slide.querySelectorAll(".line")].map((line) => line.textContent?.length ?? 0);
    const unwrapped = 1185 / LETTER_WIDTH / Math.max(1, ...lengths);
    const code = Math.max(Math.min(size, LEGIBLE), Math.min(0.88 * size, unwrapped));
    slide.style.setProperty("--prose", `${size}px`);
    slide.style.setProperty("--code", `${Math.floor(code)}px`);
  }

  /** @param {Element} before @param {Element} after */
  function lineBreakCost(before, after) {
    const [upper, lower] = [before, after].map((line) => line.textContent?.trimEnd() ?? "");
    if (after.closest(".cell_output, .highlight-text")) return lower.startsWith("$ ") ? 20 : 50;
    if (/^(\+| \.\.\.)$/.test(upper)) return 2; // a gap in a diff
    const continues = /[:([{,\\]$|^\s*[#@]/.test(upper);
    return continues ? 16 : 7;
  }

  /** How much sense is lost if a new slide begins between two neighbours.
   * @param {Element} before @param {Element} after */
  function breakCost(before, after) {
    if (before.matches("thead, colgroup, .code-block-caption") || after.matches(".blank")) return Infinity;
    if (before.matches(".blank")) return indentOf(after) < 4 ? 0 : 2;
    if (after.matches(".line")) return lineBreakCost(before, after);
    if (before.matches("img") && after.querySelector("pre")) return -2 * SLIDE_COST; // a picture needs the room
    if (after.matches(".comment")) return before.matches(".cell_output, .highlight-text") ? 40 : 3;
    if (before.matches(".lead") || before.textContent?.trimEnd().endsWith(":")) return 12;
    if (after.matches(".cell_output")) return 5;
    if (after.matches(":is(.exercise, .solution) :is(ul, ul > li)")) return 20; // a question's options
    return after.matches("li, tr") ? 3 : 1;
  }

  /** @typedef {{node: Element, cost: number}} Break a place before which a slide may begin */
  /** @param {Element} parent @returns {Break[]} */
  function breaksIn(parent) {
    return [...parent.children].flatMap((node) => {
      const before = node.previousElementSibling;
      const here = before && node.getBoundingClientRect().height ? [{ node, cost: breakCost(before, node) }] : [];
      const places = node.matches(UNBROKEN) ? here : [...here, ...breaksIn(node)];
      return places.filter(({ cost }) => cost < Infinity);
    });
  }

  /** The height of what a continuation repeats or adds above its first element. @param {Element} node */
  function repeatedHeight(node) {
    const title = titleAbove(node);
    return 16 + (node.matches(".line") ? 16 : 0) + (title?.getBoundingClientRect().height ?? 0);
  }

  /** The caption of a line's listing, or the head of a row's table. @param {Element} node */
  function titleAbove(node) {
    const whole = node.parentElement?.closest(".literal-block-wrapper, table");
    return whole?.querySelector(".code-block-caption, thead");
  }

  /** The breaks that give few, evenly filled slides, and lose the least sense. @param {Element} slide */
  function bestBreaks(slide) {
    const content = contentOf(slide);
    const { top, bottom } = content.getBoundingClientRect();
    const room = roomIn(slide);
    const inner = breaksIn(content).map(({ node, cost }) => (
      { node, cost, y: node.getBoundingClientRect().top, extra: repeatedHeight(node) }
    ));
    const [start, end] = [top, bottom].map((y) => ({ node: content, cost: 0, y, extra: 0 }));
    const places = [start, ...inner, end];
    // The cheapest way to reach each place: its total cost, and the breaks on the way.
    const ways = [{ total: 0, nodes: /** @type {Element[]} */ ([]) }];
    for (const place of places.slice(1)) {
      const options = ways.map((way, index) => {
        const closing = place.node.matches(".line") ? 16 : 0;
        const filled = (place.y - places[index].y + places[index].extra + closing) / room;
        const misfit = filled > 1 ? 1000 * filled ** 2 : 6 * (1 - filled) ** 2;
        return { total: way.total + SLIDE_COST + place.cost + misfit, nodes: [...way.nodes, place.node] };
      });
      ways.push(options.reduce((best, option) => (option.total < best.total ? option : best)));
    }
    return ways[ways.length - 1].nodes.slice(0, -1);
  }

  /** Moves a node, and all that follows it, to a new slide. @param {HTMLElement} slide @param {Element} node */
  function continueFrom(slide, node) {
    const content = contentOf(slide);
    const title = titleAbove(node)?.cloneNode(true);
    const list = node.parentElement;
    const firstNumber = list instanceof HTMLOListElement ? list.start + [...list.children].indexOf(node) : 0;
    while (node.previousElementSibling?.matches(".blank")) node.previousElementSibling.remove();
    const range = new Range();
    range.selectNodeContents(content);
    range.setStartBefore(node);
    const rest = range.extractContents();
    for (const copied of rest.querySelectorAll("[id]")) copied.removeAttribute("id");
    if (title) node.closest(".literal-block-wrapper, table")?.prepend(title);
    if (firstNumber) node.parentElement?.setAttribute("start", String(firstNumber));
    const next = /** @type {HTMLElement} */ (slide.cloneNode(true));
    contentOf(next).replaceChildren(rest);
    slide.after(next);
    return next;
  }

  /** @param {HTMLElement} slide */
  function split(slide) {
    const label = Object.assign(document.createElement("span"), { className: "part", textContent: " (1 of 2)" });
    slide.querySelector("h2")?.append(label);
    if (!slide.matches(".exercise, :has(pre)")) setType(slide, USUAL);
    const later = bestBreaks(slide).reverse().map((node) => continueFrom(slide, node));
    if (!later.length) return label.remove();
    [slide, ...later.reverse()].forEach((part, index) => {
      part.querySelector(".part")?.replaceChildren(` (${index + 1} of ${later.length + 1})`);
    });
  }

  /** Gives each slide the largest type that fits. @param {HTMLElement[]} slides */
  function chooseType(slides) {
    let unsettled = slides;
    for (let size = LARGEST; size >= LAST_RESORT && unsettled.length; size -= size > USUAL ? 3 : 1) {
      for (const slide of unsettled) setType(slide, slide.querySelector("img") ? Math.min(size, USUAL) : size);
      unsettled = unsettled.filter((slide) => spareIn(slide) < 0 || isTooWide(slide));
    }
  }

  /** @param {Element} slide */
  const isTooWide = (slide) => contentOf(slide).scrollWidth > contentOf(slide).clientWidth;

  /** A tall picture stands beside its text. @param {HTMLElement} slide */
  function placePicture(slide) {
    const picture = slide.querySelector(".cell_output img");
    if (!(picture instanceof HTMLImageElement) || slide.querySelector("pre")) return;
    const isTall = picture.naturalWidth < 1.5 * picture.naturalHeight;
    if (isTall && slide.querySelector(".comment")) {
      contentOf(slide).classList.add("beside");
      contentOf(slide).prepend(picture);
    }
  }

  /** @param {HTMLElement} slide */
  function growPictures(slide) {
    const pictures = [...slide.querySelectorAll("img")];
    const share = Math.max(0, spareIn(slide)) / pictures.length;
    for (const picture of pictures) {
      const atFullWidth = (picture.clientWidth * picture.naturalHeight) / picture.naturalWidth;
      picture.style.height = `${Math.floor(Math.min(picture.clientHeight + share, atFullWidth))}px`;
    }
  }

  const withContent = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".slide:has(.content)")]);

  return () => {
    document.documentElement.classList.add("fitted");
    for (const slide of withContent()) {
      setType(slide, LEGIBLE);
      placePicture(slide);
    }
    for (const slide of withContent()) {
      if (spareIn(slide) < 0 || slide.querySelector("img ~ .comment, :has(img) ~ .comment")) {
        slide.querySelector(".reminder")?.remove(); // the slide before has said it
      }
      if (spareIn(slide) < 0) split(slide);
    }
    chooseType(withContent());
    for (const slide of withContent()) if (slide.querySelector("img")) growPictures(slide);
    document.querySelectorAll(".slide").forEach((slide, index, all) => {
      slide.id = `slide-${index + 1}`;
      slide.querySelector(".number")?.replaceChildren(`${index + 1} / ${all.length}`);
    });
  };
})();
