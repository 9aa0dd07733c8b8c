// The search page. It lists what search-rank.js finds, each with an excerpt.
(async () => {
  const MOST_RESULTS = 20;
  const LONGEST_QUERY = 2000;
  const { WORD, wordsOf } = siteSearch;

  /** The stretch of text that holds most of the words, which are marked.
   * @param {string} text
   * @param {Set<string>} wanted */
  function excerpt(text, wanted) {
    const hits = [...text.matchAll(WORD)].filter((word) => wordsOf(word[0]).some((one) => wanted.has(one)));
    /** @param {number} start */
    const within = (start) => hits.filter((hit) => hit.index >= start && hit.index < start + 200);
    /** @param {number} start */
    const variety = (start) => new Set(within(start).map((hit) => wordsOf(hit[0])[0])).size;
    const starts = [0, ...hits.map((hit) => text.lastIndexOf(" ", hit.index - 30) + 1)];
    let done = starts.reduce((best, start) => (variety(start) > variety(best) ? start : best));
    const end = text.indexOf(" ", done + 200);
    const paragraph = document.createElement("p");
    if (done) paragraph.append("… ");
    for (const hit of within(done)) {
      const mark = Object.assign(document.createElement("mark"), { textContent: hit[0] });
      paragraph.append(text.slice(done, hit.index), mark);
      done = hit.index + hit[0].length;
    }
    paragraph.append(end < 0 ? text.slice(done) : `${text.slice(done, end)} …`);
    return paragraph;
  }

  const query = (new URLSearchParams(location.search).get("q") ?? "").trim().slice(0, LONGEST_QUERY);
  const field = /** @type {HTMLInputElement} */ (document.getElementById("query"));
  field.value = query;
  if (!query) return field.focus();

  const found = (await siteSearch.find(query)).slice(0, MOST_RESULTS);
  const wanted = new Set(siteSearch.wanted(query));
  for (const { address, page, title, text } of found) {
    const item = document.createElement("li");
    item.append(Object.assign(document.createElement("a"), { href: address, textContent: title }));
    if (page !== title) item.append(` in ${page}`);
    item.append(excerpt(text, wanted));
    document.getElementById("search-results")?.append(item);
  }
  const status = found.length ? "The closest matches come first." : "No page has any of these words.";
  document.getElementById("search-status")?.append(status);
})();
