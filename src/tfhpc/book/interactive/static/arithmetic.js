// A number as a person types it. The twin of tfhpc/checks/questions/arithmetic.py.
"use strict";

/**
 * @param {string} typed
 * @param {Record<string, number>} units the factor of each unit, by its name in lower case
 * @returns {number | string} the value, or what is wrong with the text
 */
function typedNumber(typed, units) {
  const unreadable = "give a plain number, such as 45, or a sum, such as 3 * (10 + 5).";
  if ([...typed].length > 200) return unreadable;
  if (typed.includes(",")) return "write numbers without commas, such as 20000 or 0.5.";
  let text = typed.toLowerCase().trim().replace(/\s+/g, " ");
  text = withoutOpeningWords(text).replace(/\.$/, "");
  const clock = text.match(/^(?:(?:(\d+)-)?(\d+):)?(\d+):([0-5]\d)$/); // as Slurm reads a time
  if (clock && Object.hasOwn(units, "seconds")) {
    const [, days = "0", hours = "0", minutes, seconds] = clock;
    text = `${days} d ${hours} h ${minutes} min ${seconds} s`;
  }
  const value = numberWithUnits(text, units);
  if (!Number.isFinite(value)) return unreadable;
  return Number(value.toPrecision(12)); // so that 0.1 * 3 is 0.3
}

/** @param {string} text */
function withoutOpeningWords(text) {
  return text.replace(/^(?: |about|approximately|approx\.?|around|roughly|the|and|[~≈=+])+/, "");
}

/**
 * Read `8`, `epoch 8`, `8 epochs` or `2 min 30 s`. Any fault gives NaN.
 * @param {string} text
 * @param {Record<string, number>} units
 */
function numberWithUnits(text, units) {
  const names = Object.keys(units)
    .sort((a, b) => b.length - a.length)
    .map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join("|");
  const pieces = names ? text.split(new RegExp(`(?<![a-z])(${names})(?![a-z])`)) : [text];
  if (pieces.length === 1) return calculate(text);
  if (pieces.length === 3 && !pieces[0]) return calculate(pieces[2]) * units[pieces[1]];
  if (pieces.pop()) return NaN;
  let total = 0;
  let lastFactor = Infinity;
  for (let index = 0; index < pieces.length; index += 2) {
    const factor = units[pieces[index + 1]];
    if (factor >= lastFactor) return NaN;
    lastFactor = factor;
    total += calculate(pieces[index]) * factor;
  }
  return total;
}

/** @param {string} typed a number or a sum, without units */
function calculate(typed) {
  const numberWords = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");
  let text = withoutOpeningWords(typed).trim();
  if (numberWords.includes(text)) return numberWords.indexOf(text);
  text = text.replace(/(?<=\d)(?:st|nd|rd|th)\b/g, "");
  text = text.replace(/[×x·]/g, "*").replaceAll("÷", "/").replaceAll("−", "-").replaceAll("_", "");
  text = text.replace(/(?<=\d) (?=\d{3}(?!\d))/g, "");
  const token = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|ln|(?:np\.|math\.)?log|\S/g;
  const tokens = [...(text.match(token) ?? [])];

  /** @param {string} sign */
  const take = (sign) => tokens[0] === sign && tokens.shift();

  // Any fault gives NaN, which spreads to the result.
  /** @returns {number} */
  function sum() {
    for (let value = product(); ; ) {
      if (take("+")) value += product();
      else if (take("-")) value -= product();
      else return value;
    }
  }

  function product() {
    for (let value = factor(); ; ) {
      if (take("*")) value *= factor();
      else if (take("/")) value /= factor() || NaN;
      else return value;
    }
  }

  /** @returns {number} */
  function factor() {
    if (take("-")) return -factor();
    if (["ln", "log", "np.log", "math.log"].some(take)) return Math.log(factor() || NaN);
    if (!take("(")) return Number(tokens.shift());
    const value = sum();
    return take(")") ? value : NaN;
  }

  const value = sum();
  return tokens.length ? NaN : value;
}
