// What a log holds, and which of it is the cause. Follows explain/diagnosis.py, which says why.
class LogEvent {
  /** @type {LogEntry | null} */ entry = null;
  /** @type {LogEntry | null} */ hint = null;
  /** @type {string[]} */ before = [];
  /** @type {string[]} */ after = [];
  place = "";
  trail = "";
  isMild = false;

  /** @param {number} number @param {string} text */
  constructor(number, text) {
    this.number = number;
    this.text = text;
  }

  get kind() {
    return this.isMild ? "warning" : (this.entry?.kind ?? "unknown");
  }

  get isCertain() {
    const { entry } = this;
    if (!entry || this.isMild) return false;
    return entry.proves === "cause" || Boolean(entry.proof && logText.regex(entry.proof).test(this.text));
  }

  get headline() {
    const { entry } = this;
    if (!entry) return LOG_RULES.wording.unknown;
    if (this.isCertain || (entry.proves === "title" && !this.isMild)) return entry.title;
    return LOG_RULES.wording.usual_cause.replace("{title}", entry.title);
  }

  get name() {
    return this.entry?.name ?? "unknown";
  }

  get lines() {
    const { entry, before, text, after } = this;
    if (!entry) return this.trail ? [text] : [...before, text, ...after.slice(0, 2)];
    return [...(this.is("echo") ? before : []), text, ...after.slice(0, entry.more_lines)];
  }

  get particulars() {
    const evidence = [...this.lines, this.trail].join(" ");
    const sentences = ((this.entry ?? this.hint)?.details ?? []).flatMap(([source, says]) => {
      const match = logText.regex(source).exec(evidence);
      return match ? [says.replace(/\{(\w+)\}/g, (_, name) => match.groups?.[name] ?? "")] : [];
    });
    const figures = logMemory.reachedAndAllowed(this.text);
    if (figures) {
      const said = LOG_RULES.wording.memory.replace("{used}", String(figures.used));
      sentences.push(said.replace("{limit}", String(figures.limit)));
    }
    return [...new Set(sentences)];
  }

  get isSetUp() {
    return Boolean(this.entry?.set_up) && !this.trail;
  }

  get isFailure() {
    return this.is("failure", "general") || (!this.entry && Boolean(this.trail));
  }

  /** @param {string[]} kinds */
  is(...kinds) {
    return kinds.includes(this.kind);
  }

  /** @param {number} progress */
  isOutlived(progress) {
    return this.number < progress && !this.trail && !this.entry?.lasting;
  }

  /** @param {LogEvent} other */
  isSameAs(other) {
    return this.entry === other.entry && (this.entry !== null || this.text === other.text);
  }

  /** @param {LogEvent} other */
  explains(other) {
    if (this.isMild && !other.entry) return false;
    return Boolean(this.entry?.explains.includes(other.name));
  }

  /** @param {LogEvent} cause */
  follows(cause) {
    if (cause.entry?.set_up && this.entry?.after_set_up) return true;
    return cause.explains(this) || (!cause.trail && !this.trail && this.number <= cause.number + 3);
  }

  /** @param {LogEvent} later */
  givesWayTo(later) {
    if (!this.isSetUp || later.number <= this.number) return false;
    if (later.is("echo") || this.explains(later)) return false;
    if (later.entry) return !(later.entry.set_up || later.entry.after_set_up);
    return this.is("general") && Boolean(later.trail);
  }

  /** @param {LogEvent} earlier @param {boolean} wasHandled */
  supersedes(earlier, wasHandled) {
    if (earlier.is("failure")) return this.explains(earlier);
    if (this.is("symptom", "echo")) return false;
    return this.is("failure") || wasHandled || Boolean(this.entry && !earlier.entry);
  }
}

class LogDiagnosis {
  /** @type {LogEvent[]} */ failures = [];
  /** @type {LogEvent[]} */ notes = [];
  /** @type {LogEvent[]} */ outlived = [];
  /** @type {LogEvent[]} */ doubts = [];
  /** @type {LogEvent[]} */ tail = [];
  /** @type {LogEvent | undefined} */ symptom;
  /** @type {LogEvent | undefined} */ success;
  empty = true;

  get first() {
    return this.failures.at(0) ?? this.symptom;
  }

  get verdict() {
    if (this.first) return "failed";
    return this.success && !this.doubts.length ? "succeeded" : "undecided";
  }

  /** Put the cause first. @param {LogEvent[]} all @param {number} progress */
  chooseCause(all, progress) {
    let outlived = all.filter((one) => one.isOutlived(progress));
    if (!this.success && all.every((one) => outlived.includes(one) || one.is("echo"))) {
      outlived = outlived.filter((one) => one.is("general", "unknown") || one.isSetUp);
    }
    const lasting = all.filter((one) => !outlived.includes(one));
    const passed = lasting.filter((one) => lasting.some((later) => one.givesWayTo(later)));
    const errors = lasting.filter((one) => !passed.includes(one));
    this.outlived = [...this.outlived, ...outlived, ...passed].sort((a, b) => a.number - b.number);
    if (!errors.length) return;

    const strong = errors.filter((one) => one.isFailure);
    const weak = errors.filter((one) => !one.isFailure);
    weak.sort((a, b) => Number(a.is("echo")) - Number(b.is("echo")));
    let cause = strong[0] ?? weak[0];
    let others = [...strong, ...weak, ...this.notes];
    others = others.filter((one) => one !== cause && !(one.isSetUp && one.number > cause.number));
    for (let deeper; (deeper = others.find((one) => one.explains(cause))); ) {
      cause = deeper;
      others = others.filter((one) => one !== cause);
    }
    this.notes = this.notes.filter((one) => one.entry !== cause.entry);
    if (strong.length || !weak.includes(cause)) {
      const later = strong.filter((one) => one !== cause && !one.follows(cause));
      this.failures = [cause, ...later].slice(0, LOG_RULES.limits.failures);
    }
    this.symptom = weak.includes(cause) ? cause : weak[0];
  }
}
