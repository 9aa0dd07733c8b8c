// Finds a log's failures, warnings and noise, and any evidence of success. Follows explain/scan.py.
const scanLog = (() => {
  const { signs, shapes, matching, recognise } = logText;
  const stalls = logText.patterns.filter((one) => one.entry.kind === "stall");
  const patterns = logText.patterns.filter((one) => one.entry.kind !== "stall");

  /** @param {[number, string][]} pieces */
  function tailOf(pieces) {
    /** @type {[number, string][]} */
    const tail = [];
    for (const [first, piece] of pieces) {
      for (const [number, drawn] of logText.lines(piece, first)) {
        const line = drawn.slice(0, 2000).replace(signs.label, "");
        if (signs.bar.test(line) && signs.bar.test(tail.at(-1)?.[1] ?? "")) tail.pop();
        if (tail.push([number, line]) > LOG_RULES.limits.tail_lines) tail.shift();
      }
    }
    return tail.map(([number, line]) => new LogEvent(number, logText.excerpt(line)));
  }

  /** @param {LogReader} reader */
  function readTheEnd(reader) {
    const { found } = reader;
    const spoken = found.tail.filter((one) => !signs.script.test(one.text));
    const working = spoken.filter((one) => signs.progress.test(one.text));
    reader.progress = Math.max(reader.progress, ...working.map((one) => one.number));
    const text = spoken.map((one) => one.text).join("\n");
    for (const match of text.matchAll(logText.everywhere(signs.success))) {
      const evidence = spoken[logText.newlines(text.slice(0, match.index + match[0].length))];
      found.success = evidence.number >= reader.progress ? evidence : undefined;
    }
    found.doubts = spoken.filter(
      ({ number, text }) =>
        number > reader.progress &&
        !reader.ignoredLines.has(number) &&
        signs.doubt.test(text) &&
        !signs.mild.test(text) &&
        !recognise(number, text, matching(logText.patterns, text)).is("harmless", "warning"),
    );
    const last = spoken.findLast((one) => !shapes.from_slurm.test(one.text));
    const stall = last && recognise(last.number, last.text, stalls);
    if (stall?.entry) found.notes.push(stall);
  }

  /** Lets the page answer its user, then carries on. @param {AbortSignal} [signal] */
  async function pause(signal) {
    // Not setTimeout, which a tab in the background runs only once a second.
    const { port1, port2 } = new MessageChannel();
    await new Promise((resume) => {
      port1.onmessage = resume;
      port2.postMessage(null);
    });
    port1.close();
    signal?.throwIfAborted();
  }

  /** @param {string} log @param {AbortSignal} [signal] */
  return async function scanLog(log, signal) {
    const reader = new LogReader();
    /** @type {[number, string][]} */
    let lastPieces = [];
    let count = 0;
    for (const [first, piece] of logText.pieces(log)) {
      await pause(signal);
      lastPieces = [...lastPieces.slice(-2), [first, piece]];
      const digest = logText.digest(piece);
      reader.found.empty &&= !digest.trim();
      reader.patterns = matching(patterns, digest);
      if (reader.needs(digest)) {
        for (const [number, line] of logText.lines(piece, first)) {
          reader.read(number, line.replace(signs.label, ""));
          if (++count % 200 === 0) await pause(signal);
        }
      } else if (reader.errors.length && signs.progress.test(digest)) {
        reader.progress = first;
      }
    }
    reader.endTraceback();
    reader.found.tail = tailOf(lastPieces);
    readTheEnd(reader);
    reader.found.chooseCause(reader.errors, reader.progress);
    return reader.found;
  };
})();
