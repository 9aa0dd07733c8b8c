// Reads line by line, so that a chain of tracebacks is one failure. Follows explain/tracebacks.py.
class LogReader {
  found = new LogDiagnosis();
  /** @type {LogEvent[]} */ errors = [];
  /** @type {LogEvent[]} */ listening = [];
  /** @type {LogPattern[]} */ patterns = [];
  /** @type {Record<string, number>} */ counts = {};
  /** @type {string[]} */ previous = [];
  /** @type {string[]} */ frames = [];
  /** @type {Set<number>} */ ignoredLines = new Set();
  /** @type {LogEvent | null} */ inTraceback = null;
  /** @type {LogEvent | null} */ last = null;
  /** @type {RegExpExecArray | null} */ chain = null;
  /** @type {RegExp | null} */ prefix = null;
  progress = 0;
  warningEnds = 0;
  messageLines = 0;
  ignored = false;
  wantsCode = false;
  code = "";
  place = "";

  /** Whether a piece could hold anything new. @param {string} digest */
  needs(digest) {
    const { regex, shapes, signs } = logText;
    if (this.inTraceback || this.messageLines || this.listening.length) return true;
    /** @param {string} name */
    const isRare = (name) => (this.counts[name] ?? 0) < LOG_RULES.limits.repeats;
    const lasting = this.errors.filter((one) => !one.isOutlived(this.progress));
    const { notes, outlived } = this.found;
    const settled = new Set([...lasting, ...notes.filter((one) => !one.isMild)].map((one) => one.name));
    const mild = new Set([...outlived, ...notes.filter((one) => one.isMild)].map((one) => one.name));
    const open = this.patterns.filter(
      ({ entry }) => !settled.has(entry.name) && isRare(entry.name) && entry.kind !== "hint",
    );
    if (open.some(({ entry }) => !mild.has(entry.name))) return true;
    const searches = open.map((one) => regex(one.source));
    if (LOG_RULES.clues.some((clue) => digest.includes(clue))) {
      if (isRare("exception")) searches.push(shapes.traceback, shapes.exception);
      if (isRare("unknown")) searches.push(signs.error);
    }
    const lines = digest.split("\n");
    return lines.some((line) => searches.some((one) => one.test(line)) && !signs.mild.test(line));
  }

  /** @param {number} number @param {string} line */
  read(number, line) {
    const { excerpt, shapes } = logText;
    for (const event of this.listening) event.after.push(excerpt(line));
    this.listening = this.listening.filter((one) => one.after.length < 6);
    const start = line.search(shapes.traceback);
    if (start >= 0) {
      const words = line.slice(0, Math.min(start, 200)).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      this.prefix = new RegExp(`^${words.replace(/\d+/g, "\\d+")}`);
    } else if (this.prefix) {
      line = line.replace(this.prefix, "");
    }
    if (this.ignored || line.includes("Exception ignored")) this.ignoredLines.add(number);
    const isCode = shapes.frame.test(this.previous.at(-1) ?? "");
    if (isCode && this.wantsCode) this.code = excerpt(line);
    const chain = shapes.chain.exec(line);
    if (shapes.traceback.test(line) || shapes.frame.test(line)) {
      this.#frame(number, line);
    } else if (chain) {
      this.chain = chain;
      this.messageLines = 0;
    } else if (this.last && this.messageLines && !this.inTraceback) {
      if (!(isCode && shapes.source.test(line))) this.#continue(this.last, number, line);
    } else if (shapes.exception.test(line) || (this.inTraceback && shapes.any_exception.test(line))) {
      this.#exception(number, line);
    } else if (this.last && shapes.advice.test(line)) {
      this.last.text += `\n${line.slice(0, 500)}`;
    } else if (!(this.inTraceback && shapes.source.test(line))) {
      this.#plain(number, line);
    }
    this.previous = [...this.previous.slice(-2), line.slice(0, 500)];
  }

  endTraceback() {
    if (!this.inTraceback || this.ignored) return;
    this.inTraceback.place = this.place;
    this.errors.push(this.inTraceback);
  }

  /** @param {number} number @param {string} line */
  #frame(number, line) {
    const { excerpt, shapes } = logText;
    const frame = shapes.frame.exec(line);
    if (frame) {
      const where = frame[1] ?? frame[2];
      const step = `${where.slice(-200)}:${frame[4] ?? ""}`.replaceAll(" ", "_");
      this.frames = [...this.frames.slice(-29), step];
      this.wantsCode = !shapes.library.test(where);
      if (this.wantsCode) this.place = excerpt(`${where}, line ${frame[3]}`);
    } else {
      this.ignored ||= line.includes("Exception ignored");
      this.inTraceback = new LogEvent(number, excerpt(line));
      this.place = "";
      this.frames = [];
    }
    const parts = line.split(shapes.run_on);
    if (!this.ignored && parts.length > 1) this.#exception(number, parts[parts.length - 1]);
  }

  /** @param {number} number @param {string} line */
  #plain(number, line) {
    const { excerpt, recognise, shapes, signs } = logText;
    if (signs.script.test(line)) return;
    const event = recognise(number, line, this.patterns);
    if (shapes.warning.test(line)) this.warningEnds = number + LOG_RULES.limits.warning_lines;
    event.isMild = this.#onlyWarns(event, line);
    if (!event.entry && signs.progress.test(line)) {
      this.progress = number;
    } else if (event.is("general", "symptom") && signs.mild.test(line)) {
      LogReader.#addOnce(this.found.outlived, event);
    } else if (event.entry || (signs.error.test(line) && !signs.mild.test(line))) {
      event.before = this.previous.map((one) => excerpt(one));
      this.#add(event);
    }
  }

  /** @param {LogEvent} event @param {string} line */
  #onlyWarns(event, line) {
    const { shapes, signs } = logText;
    if (!event.entry || !event.is("failure") || event.entry.lasting) return false;
    if (signs.mild.test(line)) return true;
    const isError = signs.error.test(line) || shapes.names_an_error.test(line);
    return event.entry.raised && event.number <= this.warningEnds && !isError;
  }

  /** @param {number} number @param {string} line */
  #exception(number, line) {
    const { excerpt, recognise, shapes } = logText;
    const { ignored, chain, place, last } = this;
    const trail = [...this.frames, excerpt(line)].join(" > ") + (place && ` @ ${this.code}`);
    const event = recognise(number, line, this.patterns, trail);
    event.place = place;
    if (event.is("harmless") && this.inTraceback) event.entry = null;
    Object.assign(this, { inTraceback: null, ignored: false, chain: null, place: "", frames: [] });
    if (ignored) return;
    if (event.is("warning")) LogReader.#addOnce(this.errors, event);
    else if (!chain || !last) this.#add(event);
    else if (event.supersedes(last, !chain[1])) Object.assign(last, event);
    else last.place ||= event.place;
    if (!event.is("failure", "harmless") && shapes.message_follows.test(line)) {
      this.messageLines = 4;
    }
  }

  /** @param {LogEvent} exception @param {number} number @param {string} line */
  #continue(exception, number, line) {
    const { recognise, shapes } = logText;
    if (shapes.preamble.test(line)) return;
    if (shapes.from_slurm.test(line)) {
      this.messageLines = 0;
      return this.#plain(number, line);
    }
    const message = recognise(number, line, this.patterns);
    const known = message.is("failure", "general", "symptom");
    if (known || this.messageLines === 4) exception.text += `\n${message.text}`;
    this.messageLines = known ? 0 : this.messageLines - 1;
    if (known && !exception.is("failure")) {
      exception.entry = message.entry;
      if (this.errors.filter((one) => one.isSameAs(exception)).length > 1) {
        this.errors = this.errors.filter((one) => one !== exception);
      }
    }
    exception.hint = message.hint ?? exception.hint;
    if (!this.messageLines) this.frames = [];
  }

  /** @param {LogEvent} event */
  #add(event) {
    const earlier = this.errors.find((one) => one.isSameAs(event));
    if (event.is("harmless", "warning")) {
      LogReader.#addOnce(this.found.notes, event);
    } else if (earlier) {
      if (earlier.isOutlived(this.progress)) {
        Object.assign(earlier, event);
        this.listening = this.listening.filter((one) => one !== earlier);
      }
      earlier.place ||= event.place;
      earlier.trail ||= event.trail;
    } else if (event.entry || this.#hasRoom(event)) {
      this.errors.push(event);
      this.listening.push(event);
    }
    if (event.trail || event.isFailure) this.last = event;
    const sort = event.trail ? "exception" : event.name;
    this.counts[sort] = (this.counts[sort] ?? 0) + 1;
  }

  /** @param {LogEvent} unknown */
  #hasRoom(unknown) {
    const alike = this.errors.filter((one) => !one.entry && !one.trail === !unknown.trail);
    if (alike.length >= LOG_RULES.limits.unknown && alike[0].isOutlived(this.progress)) {
      const oldest = alike.shift();
      this.errors = this.errors.filter((one) => one !== oldest);
    }
    return alike.length < LOG_RULES.limits.unknown;
  }

  /** @param {LogEvent[]} list @param {LogEvent} event */
  static #addOnce(list, event) {
    if (!list.some((one) => one.isSameAs(event))) list.push(event);
  }
}
