// The form of tools/job-script.md.
(() => {
  const { find, prose } = toolPage;
  /** @type {{gpus: number[], nodes: number[], clusters: JobCluster[]}} */
  const offers = JSON.parse(find("job-offers", HTMLScriptElement).text);
  /** @type {JobField[]} */
  const FIELDS = ["gpus", "nodes", "hours", "minutes", "cores", "memory", "account", "program"];
  /** @param {string} name */
  const part = (name) => find(`job-${name}`, HTMLElement);
  /** @param {string} name */
  const control = (name) => /** @type {HTMLInputElement | HTMLSelectElement} */ (part(name));
  const form = find("job", HTMLFormElement);

  /** A screen reader reads a live region out again whenever it is set.
   * @param {string} name @param {string} text */
  function say(name, text) {
    if (part(name).textContent !== text) part(name).textContent = text;
  }

  /** @param {JobShape} shape */
  function describe({ cores, memory, account }) {
    const isFixed = cores.least === cores.most;
    control("cores").disabled = isFixed;
    control("memory").disabled = !memory;
    say("cores-hint", isFixed ? `Here such a job gets ${cores.usual}.` : `Leave empty for ${cores.usual}.`);
    say("memory-hint", memory ? `Per node. Leave empty for ${memory.usual}.` : "This cluster sets it for you.");
    const without = account.needed ? "The project that pays for the job." : "Leave empty for your default.";
    say("account-hint", account.usual ? `Leave empty for ${account.usual}.` : without);
  }

  function update() {
    const cluster = offers.clusters[Number(control("cluster").value)];
    const resumes = find("job-resumes", HTMLInputElement).checked;
    const entries = FIELDS.map((name) => [name, control(name).value.trim()]);
    const typed = /** @type {Record<JobField, string>} */ (Object.fromEntries(entries));
    const { shape, script, faults } = jobChoices.write(cluster, typed, resumes);
    if (shape) describe(shape);
    for (const name of FIELDS) {
      say(`${name}-fault`, faults[name] ?? "");
      control(name).ariaInvalid = String(Boolean(faults[name]));
    }
    const marked = FIELDS.filter((name) => faults[name]).map((name) => control(name).labels?.[0].textContent);
    say("status", script ? "" : `There is no script until you correct: ${marked.join("; ")}.`);
    say("done", "");
    say("text", script ?? "");
    say("submit", `tfhpc lint --site ${cluster.profile} my_job.sbatch\nsbatch my_job.sbatch`);
    part("notes").replaceChildren(...prose(cluster.notes).childNodes);
    const applies = {
      result: script,
      notes: cluster.notes,
      untested: cluster.untested,
      venv: !cluster.container,
      container: cluster.container,
      slurmfit: resumes || typed.nodes !== "1",
      network: typed.nodes !== "1" && !/^export SLURMFIT_TRUSTED_NETWORK=1/m.test(script ?? ""),
      strategy: Number(typed.gpus) > 1 && typed.nodes === "1" && !resumes,
      literal: /[$~*;|&<>`]/.test(typed.program),
    };
    for (const [name, isShown] of Object.entries(applies)) part(name).hidden = !isShown;
  }

  function download() {
    const link = Object.assign(toolPage.make("a"), { download: "my_job.sbatch" });
    // Not text/plain, to which some browsers add .txt.
    link.href = `data:application/octet-stream,${encodeURIComponent(part("text").textContent ?? "")}`;
    link.click();
  }

  part("cluster").append(...offers.clusters.map(({ title }, place) => new Option(title, String(place))));
  for (const name of /** @type {const} */ (["gpus", "nodes"])) {
    part(name).append(...offers[name].map((n) => new Option(String(n), String(n), n === 1, n === 1)));
  }
  form.addEventListener("input", update);
  addEventListener("pageshow", update); // the browser puts back what was typed
  part("copy").addEventListener("click", () => toolPage.copy(part("text"), part("done")));
  part("download").addEventListener("click", download);
  update();
  toolPage.start(form);
})();
