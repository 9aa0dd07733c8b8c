// A log's text: cutting it up, and the entry for one line. Follows explain/{reading,matching}.py.
const logText = (() => {
  /** @type {Map<string, RegExp>} */
  const compiled = new Map();
  /** @param {string} source */
  function regex(source) {
    if (!compiled.has(source)) compiled.set(source, new RegExp(source, "u"));
    return /** @type {RegExp} */ (compiled.get(source));
  }
  /** @param {Record<string, [string, string]>} table */
  const compileAll = (table) =>
    Object.fromEntries(Object.entries(table).map(([name, rule]) => [name, new RegExp(...rule)]));
  const signs = compileAll(LOG_RULES.signs);
  const shapes = compileAll(LOG_RULES.shapes);
  /** @param {RegExp} pattern */
  const everywhere = (pattern) => new RegExp(pattern, `${pattern.flags}g`);
  const [colours, labels] = [shapes.colours, signs.label].map(everywhere);
  const [oddSpaces, longWords] = [shapes.odd_space, shapes.long_word].map(everywhere);

  /** @type {LogPattern[]} */
  const patterns = LOG_RULES.entries.flatMap((entry) =>
    entry.patterns.map(([source, words]) => ({ entry, source, words })),
  );
  const rank = new Map(LOG_RULES.entries.map((entry, place) => [entry, place]));

  /** @param {string} text */
  function plain(text) {
    const spaced = text.replace(colours, "").replace(oddSpaces, " ").replace(longWords, "$1...$2");
    return spaced.replace(/[‘’]/g, "'").replace(/[“”]/g, '"');
  }
  /** @param {string} text */
  const newlines = (text) => text.split("\n").length - 1;

  /** Runs of whole lines, each with the number of its first.
   * @param {string} log @returns {Generator<[number, string]>} */
  function* pieces(log) {
    const size = LOG_RULES.limits.piece;
    let [number, rest] = [1, ""];
    for (let at = 0; at < log.length; at += size) {
      const piece = rest + log.slice(at, at + size).replaceAll("\0", "").replace(/\x08+/g, "\r");
      const end = Math.max(piece.lastIndexOf("\n"), piece.lastIndexOf("\r")) + 1;
      const isEndless = piece.length - end > size;
      const whole = isEndless ? piece : piece.slice(0, end);
      rest = piece.slice(isEndless ? -1000 : end);
      yield [number, plain(whole)];
      number += newlines(whole);
    }
    yield [number, plain(rest)];
  }

  /** One of each line, ignoring digits. @param {string} piece */
  function digest(piece) {
    const keepsDigits = LOG_RULES.exit_codes.some((word) => piece.includes(word));
    const byShape = new Map();
    for (const line of piece.split(/[\r\n]/)) {
      byShape.set(keepsDigits ? line : line.replace(/\d+/g, ""), line);
    }
    return [...byShape.values()].join("\n").replace(labels, "");
  }

  /** The lines that are not blank.
   * @param {string} piece @param {number} number @returns {Generator<[number, string]>} */
  function* lines(piece, number) {
    for (const [offset, line] of piece.split("\n").entries()) {
      for (const drawn of line.split("\r")) if (drawn.trim()) yield [number + offset, drawn];
    }
  }

  /** @param {string} text */
  const printable = (text) => text.replace(/[^\n\P{C}]|[^ \P{Z}]/gu, " ");

  /** @param {string} line */
  function excerpt(line, start = 0) {
    const begin = start < 250 ? 0 : start - 60;
    const text = printable(line.slice(begin, begin + 500)).trim();
    return `${begin ? "... " : ""}${text}${line.length > begin + 500 ? " ..." : ""}`;
  }

  /** Those that match somewhere. Most lack one of their fixed words, which is quick to see.
   * @param {LogPattern[]} among @param {string} text */
  function matching(among, text) {
    const vocabulary = [...new Set(text.match(/[A-Za-z]+/g))].join(" ");
    return among.filter(
      (one) => one.words.every((word) => vocabulary.includes(word)) && regex(one.source).test(text),
    );
  }

  /** @param {LogEntry} rival @param {LogEntry | null} entry */
  function outranks(rival, entry) {
    if (!entry) return true;
    if (rival.kind === entry.kind) {
      if (rival.explains.includes(entry.name)) return true;
      if (entry.explains.includes(rival.name)) return false;
    }
    return Number(rank.get(rival)) < Number(rank.get(entry));
  }

  /** @param {string} line @param {LogPattern[]} among */
  function best(line, among) {
    let found = { entry: /** @type {LogEntry | null} */ (null), start: 0 };
    for (const { entry, source } of among) {
      const start = outranks(entry, found.entry) ? line.search(regex(source)) : -1;
      if (start >= 0) found = { entry, start };
    }
    return found;
  }

  /** @param {number} number @param {string} line @param {LogPattern[]} among */
  function recognise(number, line, among, trail = "") {
    let { entry, start } = best(line.split("\\n", 1)[0], among);
    if (line.includes("\\n") && !["failure", "general"].includes(entry?.kind ?? "")) {
      ({ entry, start } = best(line, among));
    }
    for (const rival of trail ? LOG_RULES.entries : []) {
      if (outranks(rival, entry) && rival.trails.some((one) => regex(one).test(trail))) entry = rival;
    }
    const event = new LogEvent(number, excerpt(line, start));
    event[entry?.kind === "hint" ? "hint" : "entry"] = entry;
    event.trail = trail;
    return event;
  }

  return {
    ...{ regex, signs, shapes, everywhere, patterns },
    ...{ newlines, pieces, digest, lines, printable, excerpt, matching, recognise },
  };
})();
