// Judging a question. The twin of tfhpc/checks/questions/judge.py.
"use strict";

const judgeQuestion = (() => {
  /** @param {string} text */
  const words = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

  /**
   * @param {Questions.Mistake} mistake
   * @param {number} value
   */
  const isMade = (mistake, value) =>
    (mistake.equals?.includes(value) ?? true) &&
    value > (mistake.above ?? -Infinity) &&
    value < (mistake.below ?? Infinity) &&
    value >= (mistake.at_least ?? -Infinity) &&
    value <= (mistake.at_most ?? Infinity);

  /**
   * @param {Questions.Part} part
   * @param {Questions.Answer} answer
   * @returns {string | undefined} the diagnosis of the first fault
   */
  function fault(part, answer) {
    const chosen = [answer].flat();
    if (part.kind === "text") {
      return new Set(words(chosen[0])).size < 3 ? "write a whole sentence." : undefined;
    }
    if (part.kind === "number") {
      const value = typedNumber(chosen[0], part.units);
      if (typeof value === "string") return value;
      const mistake = part.mistakes.find((mistake) => isMade(mistake, value));
      if (mistake) return mistake.says;
      if (part.whole && value % 1) return part.whole;
      return value < part.right[0] || value > part.right[1] ? part.otherwise : undefined;
    }
    const wrong = chosen.find((option) => Object.hasOwn(part.wrong, option));
    if (wrong) return part.wrong[wrong];
    if (part.kind === "several") {
      return Object.entries(part.right).find(([letter]) => !chosen.includes(letter))?.[1];
    }
    if (part.kind === "order") {
      const missing = [...part.right].sort().find((letter) => !chosen.includes(letter));
      if (missing) return `${missing} is needed too.`;
      return part.before.find(([first, then]) => chosen.indexOf(first) > chosen.indexOf(then))?.[2];
    }
  }

  /**
   * @param {Questions.Question} question
   * @param {Questions.Answer[]} answers one for each part
   * @returns {Questions.Verdict}
   */
  function judge({ parts, rules, note }, answers) {
    const empty = answers.findIndex((answer) => !String(answer).trim());
    if (empty >= 0) {
      const says = answers.length === 1 ? "give an answer." : "answer every part.";
      return { state: "Still to do", says, part: empty };
    }
    for (const [index, part] of parts.entries()) {
      const says = fault(part, answers[index]);
      if (says) return { state: "Not yet", says, part: index };
    }

    /** @param {[string, string[]]} condition */
    const holds = ([key, listed]) =>
      listed.includes(String(answers[parts.findLastIndex((part) => part.key === key)]));

    const broken = rules.find(
      ({ when, unless }) => Object.entries(when).every(holds) && !Object.entries(unless).some(holds),
    );
    return broken ? { state: "Not yet", says: broken.says } : { state: "Correct", says: note };
  }

  return judge;
})();
