// Takes out of a log's line all that is not known to be harmless. Follows explain/redaction.py.
const logRedaction = (() => {
  const HIDDEN = "***";
  const rules = LOG_RULES.redaction;
  const knownWords = new Set(rules.words);
  /** @param {string} name */
  const pattern = (name) => new RegExp(...rules.patterns[name]);
  const [echoed, wrapped, separators] = ["echoed", "wrapped", "separators"].map(pattern);
  const [path, harmless] = ["path", "harmless"].map(pattern);
  const setting = new RegExp(`(${rules.patterns.setting[0]})`, "u");

  /** @param {string} text @param {[string, string][]} patterns */
  function hide(text, patterns) {
    for (const [source, flags] of patterns) text = text.replace(new RegExp(source, `${flags}g`), `$1${HIDDEN}`);
    return text;
  }

  /** @param {string} text */
  function isHarmless(text) {
    if (harmless.test(text)) return true;
    const pieces = text.split(/[-_.]/).filter(Boolean);
    return /^\p{ASCII}*$/u.test(text) && pieces.every((piece) => knownWords.has(piece.toLowerCase()));
  }

  /** @param {string} word */
  function redactedWord(word) {
    const match = wrapped.exec(word);
    if (!match) return HIDDEN;
    const [, opening, core, closing] = match;
    if (isHarmless(core) || core.split(separators).every(isHarmless)) return word;
    if (!path.test(core)) return opening + HIDDEN + closing;
    const folders = core.split("/").map((name) => (isHarmless(name) ? name : HIDDEN));
    return opening + folders.join("/") + closing;
  }

  /** @param {string} line */
  function redacted(line) {
    // Splitting puts the harmless settings at the odd places, and the text between at the even.
    const parts = hide(line, rules.values)
      .split(setting)
      .map((text, place) => (place % 2 ? text : hide(text, rules.arguments).split(" ").map(redactedWord).join(" ")));
    return parts.join("").replace(/\*\*\*(?: \*\*\*)+/g, HIDDEN);
  }

  /** @param {string} line */
  const isEchoed = (line) => echoed.test(line);

  return { redacted, isEchoed };
})();
