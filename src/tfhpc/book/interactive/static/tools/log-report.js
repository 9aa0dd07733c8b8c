// The answer, in the order and the words of explain/report.py and request.py.
const reportOnLog = (() => {
  const { make, prose } = toolPage;
  const words = LOG_RULES.wording;
  const TROUBLESHOOTING = "../learners/troubleshooting.html";

  /** @param {string} text */
  const block = (text) => (text.trim() ? [make("pre", logText.printable(text.trim()))] : []);
  /** @param {string} href @param {string} text */
  const link = (href, text) => Object.assign(make("a", text), { href });
  /** @param {string} anchor */
  function readMore(anchor) {
    const entry = link(`${TROUBLESHOOTING}#${anchor}`, "Read about this in Troubleshooting");
    return Object.assign(make("p", entry), { className: "tool-more" });
  }
  /** @param {string} label @param {string} text */
  const labelled = (label, text) => make("p", make("strong", label), " ", ...prose(text).childNodes);
  /** @param {LogEvent} event */
  const particulars = ({ particulars }) => (particulars.length ? [prose(particulars.join(" "))] : []);

  /** @param {LogEvent} event */
  function evidence({ lines, text, number, place }) {
    const where = lines[0] === text ? words.line : words.around_line;
    return [
      make("p", where.replace("{number}", String(number))),
      ...block(lines.join("\n")),
      ...(place ? [make("p", `${words.place} `, make("code", place))] : []),
    ];
  }

  /** @param {LogEvent} event @param {"h2" | "h3"} level */
  function explain(event, level) {
    const { entry, hint } = event;
    if (entry) {
      const check = event.isCertain ? undefined : LOG_RULES.checks[entry.check];
      const figures = logMemory.reachedAndAllowed(event.text);
      const more = figures ? logMemory.nextRequest(Math.max(figures.used, figures.limit)) : "MORE_MEMORY";
      return [
        ...[make(level, event.headline), ...evidence(event), ...particulars(event)],
        labelled(event.isCertain ? words.means : words.usually_means, entry.means),
        ...(check ? [prose(`${words.check} ${check.says}`), ...block(check.bash)] : []),
        labelled(words.fix, entry.fix),
        ...[...block(entry.bash.replace("MORE_MEMORY", more)), ...block(entry.python), readMore(entry.anchor)],
      ];
    }
    const heading = [make(level, words.unknown), ...evidence(event)];
    if (hint) {
      const advice = [`${hint.title}.`, ...event.particulars, hint.means, hint.fix].join(" ");
      return [...heading, prose(advice), readMore(hint.anchor)];
    }
    const [before, page, after] = words.unknown_advice.split(/(\w+\/\w+\.html)/);
    return [...heading, make("p", before, link(`../${page}`, page), after)];
  }

  /** @param {string} heading @param {LogEvent[]} events */
  function list(heading, events) {
    const rows = events.map(({ number, entry, text }) => {
      const what = entry ? link(`${TROUBLESHOOTING}#${entry.anchor}`, entry.title) : text.split("\n")[0];
      return make("li", `line ${number}: `, what);
    });
    return rows.length ? [make("h3", heading), make("ul", ...rows)] : [];
  }

  /** @param {LogDiagnosis} found */
  function withoutFailure(found) {
    if (found.verdict === "succeeded" && found.success) {
      return [make("h2", words.succeeded), ...evidence(found.success)];
    }
    const doubtful = found.doubts.length > 0;
    const said = found.empty ? words.empty : doubtful ? words.doubtful : words.undecided;
    const [heading, ...rest] = said.split(/(?<=\.) /);
    const opening = [make("h2", heading), ...(rest.length ? [prose(rest.join(" "))] : [])];
    const askSlurm = [make("p", words.ask_slurm), ...block(words.ask_slurm_command)];
    if (found.empty) return [...opening, ...askSlurm, readMore("the-job-left-no-log")];
    const shown = doubtful ? found.doubts.slice(0, 5) : found.tail.slice(-3);
    const rows = shown.map(({ number, text }) => `line ${number}: ${text}`).join("\n");
    return [...opening, make("p", `${doubtful ? words.doubts : words.tail}:`), ...block(rows), ...askSlurm];
  }

  /** The page knows nothing of the job or its environment, so those are left to fill in.
   * @param {LogDiagnosis} found */
  function draft({ first, tail }) {
    const { redacted, isEchoed } = logRedaction;
    const error = first && redacted(first.text.split("\n").at(-1) ?? "").slice(0, 70);
    const trouble = first ? words.stops.replace("{error}", () => error ?? "") : words.unfinished;
    const lines = first?.lines ?? tail.slice(-5).map((one) => one.text);
    const rows = lines.join("\n").split("\n");
    const quoted = rows.filter((row) => !isEchoed(row)).map((row) => `> ${redacted(row)}`.trimEnd());
    const leftOut = rows.length - quoted.length;
    if (leftOut) quoted.push(words.left_out.replace("{count}", String(leftOut)));
    const facts = [words.aim, words.last_worked, "Job", "Log"].map((label) => `${label}: ...`);
    if (first?.place) facts.push(`${words.place}: ${redacted(first.place)}`);
    const parts = [
      words.subject.replace("{job}", words.my_job).replace("{trouble}", () => trouble),
      [...facts, `${words.versions}: ...`].join("\n"),
      ...(lines.length ? [[`${words.log_says}:`, ...quoted].join("\n")] : []),
      `${words.script}: ...`,
      words.hidden,
    ];
    return parts.join("\n\n");
  }

  /** Folded away, unless the cause is not known. @param {LogDiagnosis} found */
  function request(found) {
    const [text] = block(draft(found));
    const status = Object.assign(make("span"), { role: "status" });
    const button = Object.assign(make("button", "Copy the request"), { type: "button" });
    button.addEventListener("click", () => toolPage.copy(text, status));
    const actions = Object.assign(make("p", button, status), { className: "tool-actions" });
    const open = found.first ? found.first.is("unknown", "echo") : found.doubts.length > 0;
    return Object.assign(make("details", make("summary", words.request), text, actions), { open });
  }

  /** @param {LogDiagnosis} found @returns {HTMLElement[]} */
  return function reportOnLog(found) {
    const harmless = found.notes.filter((note) => note.is("harmless"));
    const warnings = found.notes.filter((note) => !note.is("harmless"));
    const parts = found.first
      ? [
          ...explain(found.first, "h2"),
          ...list(words.later, found.failures.slice(1)),
          ...list(words.related, [...found.outlived, ...warnings]),
        ]
      : [
          ...withoutFailure(found),
          ...harmless.flatMap(particulars),
          ...(warnings.length ? [make("p", make("strong", words.attention))] : []),
          ...warnings.flatMap((warning) => explain(warning, "h3")),
          ...list(words.outlived, found.outlived),
        ];
    return [...parts, ...list(words.harmless, harmless), request(found)];
  };
})();
