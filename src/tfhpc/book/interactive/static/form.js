// Brings the forms of form.html to life.
"use strict";

(() => {
  /** @param {Element} part */
  const fields = (part) => [...part.querySelectorAll("input"), ...part.querySelectorAll("textarea")];

  /** @param {Element} part */
  const steps = (part) => [...part.querySelectorAll("li")].filter((step) => step.dataset.letter);

  /** @param {HTMLElement} step */
  const letter = (step) => step.dataset.letter ?? "";

  /**
   * @param {Element} field
   * @returns {field is HTMLInputElement & {type: "radio" | "checkbox"}}
   */
  const isTickBox = (field) => field.matches("[type=radio], [type=checkbox]");

  /**
   * What a part holds. For an order, the values are the steps left out.
   * @param {Element} part
   */
  const read = (part) => ({
    values: fields(part).flatMap((field) => (isTickBox(field) && !field.checked ? [] : field.value)),
    steps: steps(part).map(letter),
  });

  /**
   * @param {Element} part
   * @param {ReturnType<typeof read>} held
   */
  function write(part, held) {
    for (const field of fields(part)) {
      if (isTickBox(field)) field.checked = held.values.includes(field.value);
      else field.value = held.values[0] ?? "";
    }
    const place = (/** @type {HTMLElement} */ step) => held.steps.indexOf(letter(step));
    part.querySelector("ol")?.append(...steps(part).sort((a, b) => place(a) - place(b)));
  }

  /**
   * @param {Questions.Part} part
   * @param {ReturnType<typeof read>} held
   */
  function answer({ kind }, { values, steps }) {
    if (kind === "order") return steps.filter((step) => !values.includes(step));
    return kind === "several" ? values : (values[0] ?? "");
  }

  /**
   * The neighbour is what moves, so that the pressed button keeps the focus.
   * @param {Element} part
   * @param {HTMLLIElement} step
   * @param {boolean} up
   */
  function move(part, step, up) {
    const neighbour = up ? step.previousElementSibling : step.nextElementSibling;
    if (neighbour) step[up ? "after" : "before"](neighbour);
    const place = `${steps(part).indexOf(step) + 1} of ${steps(part).length}`;
    const news = `Step ${letter(step)} is ${neighbour ? "now" : "already"} number ${place}.`;
    part.querySelector("[aria-live]")?.replaceChildren(news);
    if (neighbour) part.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** @param {HTMLFormElement} form */
  function start(form) {
    const name = form.dataset.name ?? "";
    /** @type {Questions.Question} */
    const question = JSON.parse(form.dataset.question ?? "");
    const parts = [...form.querySelectorAll(".part")];
    const blank = parts.map(read);
    const output = /** @type {HTMLElement} */ (form.querySelector(".verdict"));

    /** @param {number} [index] the part to which the verdict refers */
    function pointAt(index) {
      for (const part of parts) {
        const atFault = parts.length > 1 && part === parts[index ?? -1];
        part.classList.toggle("at-fault", atFault);
        for (const field of fields(part)) {
          if (atFault) field.setAttribute("aria-describedby", output.id);
          else field.removeAttribute("aria-describedby");
        }
      }
    }

    function check() {
      const held = parts.map(read);
      const answers = question.parts.map((part, index) => answer(part, held[index]));
      const { state, says, part } = judgeQuestion(question, answers);
      const heading = document.createElement("strong");
      heading.textContent = state + (state === "Correct" ? "." : ":");
      output.replaceChildren(heading, says && ` ${says}`);
      output.dataset.state = state;
      pointAt(part);
      return { solved: state === "Correct", parts: held };
    }

    function withdrawVerdict() {
      output.replaceChildren();
      pointAt();
    }

    form.addEventListener("submit", (event) => {
      event.preventDefault();
      readerProgress.record(name, check());
      output.scrollIntoView({ block: "nearest", behavior: "instant" });
    });
    form.addEventListener("input", withdrawVerdict);
    form.addEventListener("reset", () => {
      parts.forEach((part, index) => write(part, blank[index]));
      withdrawVerdict();
    });
    for (const part of parts) {
      for (const step of steps(part)) {
        for (const button of step.querySelectorAll("button[value]")) {
          button.addEventListener("click", () => move(part, step, button.matches("[value=up]")));
        }
      }
    }

    const last = readerProgress.recall(name);
    if (last?.parts.length === parts.length) {
      parts.forEach((part, index) => write(part, last.parts[index]));
      check(); // while the form is hidden, so that a screen reader does not announce it
    }
    form.hidden = false;
  }

  for (const form of document.forms) if (form.matches(".question")) start(form);
})();
