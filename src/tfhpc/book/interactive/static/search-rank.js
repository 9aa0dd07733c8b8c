// Ranks the places of the site for a query. docs/site.md describes the method.
const siteSearch = (() => {
  const WORD = /[\p{Letter}\p{Number}]+(?:['’]t\b)?/gu;
  const LONGEST_SYNONYM = 3; // words
  const [TITLE_COUNTS, PAIR_WEIGHT, PAGE_WEIGHT] = [2, 0.4, 0.2];
  const REPEAT_WEIGHT = 0.85; // for each better hit on the same page
  /** @type {Record<string, number>} Most readers are learners, who want the lesson first. */
  const WEIGHTS = {
    "instructors/": 0.7, "benchmarks/": 0.7, "reference/": 0.85, "slurm/": 0.85, "learners/glossary": 0.85,
  };

  const stemmer = new Stemmer();
  /** @type {Map<string, string>} */
  const stems = new Map();
  /** @param {string} word */
  function stem(word) {
    if (!stems.has(word)) stems.set(word, stemmer.stemWord(word));
    return stems.get(word) ?? word;
  }
  /** @param {string} text */
  const stemsOf = (text) => (text.toLowerCase().replaceAll("’", "'").match(WORD) ?? []).map(stem);

  const asking = "i me my you your do does did can should how what why when where which get am so keeps";
  const ignored = new Set(stemsOf(`${stopwords.join(" ")} ${asking}`));
  ignored.delete("not");
  const synonyms = new Map(
    Object.entries(SEARCH_SYNONYMS).flatMap(([usual, others]) =>
      others.map((other) => /** @type {const} */ ([stemsOf(other).join(" "), stemsOf(usual)])),
    ),
  );
  const synonymStarts = new Set([...synonyms.keys()].map((phrase) => phrase.split(" ")[0]));

  /** The stems that carry meaning, with each synonym replaced. @param {string} text */
  function wordsOf(text) {
    const found = stemsOf(text);
    const words = [];
    for (let start = 0; start < found.length; ) {
      let length = synonymStarts.has(found[start]) ? LONGEST_SYNONYM : 1;
      const usual = () => synonyms.get(found.slice(start, start + length).join(" "));
      while (length > 1 && !usual()) length--;
      words.push(...(usual() ?? [found[start]]));
      start += length;
    }
    return words.filter((word) => !ignored.has(word));
  }

  /** @param {string[]} words */
  const pairsOf = (words) => words.slice(1).map((word, index) => `${words[index]} ${word}`);
  /** @param {number[]} numbers */
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

  /** @type {Map<string, number>} How many places hold each word, and each pair of neighbours. */
  const holders = new Map();
  const rows = SEARCH_PLACES.map((place) => {
    const titles = [place.title, ...place.otherTitles].map(wordsOf);
    const text = wordsOf(place.text);
    /** @type {Map<string, number>} */
    const counts = new Map();
    const inTitles = new Set(titles.flatMap((words) => [...words, ...pairsOf(words)]));
    for (const term of inTitles) counts.set(term, TITLE_COUNTS);
    for (const term of [...text, ...pairsOf(text)]) counts.set(term, (counts.get(term) ?? 0) + 1);
    for (const term of counts.keys()) holders.set(term, (holders.get(term) ?? 0) + 1);
    return { place, titles, counts, length: text.length, page: wordsOf(place.page) };
  });
  const usualLength = sum(rows.map((row) => row.length)) / rows.length;

  /** @param {string} term */
  function rarity(term) {
    const count = holders.get(term) ?? 0;
    const weight = term.includes(" ") ? PAIR_WEIGHT : 1;
    return weight * Math.log(1 + (rows.length - count + 0.5) / (count + 0.5));
  }

  /** A word that no page has is read as the commonest word that is one slip away. @param {string} word */
  function corrected(word) {
    if (!/^[a-z]{5,20}$/i.test(word) || wordsOf(word).every((term) => holders.has(term))) return word;
    const slips = [...word, ""].flatMap((letter, index) => {
      const [start, rest] = [word.slice(0, index), word.slice(index + 1)];
      const typed = [..."abcdefghijklmnopqrstuvwxyz"].flatMap((other) => [other, other + letter]);
      const swapped = start + rest.slice(0, 1) + letter + rest.slice(1);
      return [swapped, start + rest, ...typed.map((letters) => start + letters + rest)];
    });
    /** @param {string} spelling */
    const uses = (spelling) => holders.get(wordsOf(spelling)[0]) ?? 0;
    return slips.reduce((best, slip) => (uses(slip) > uses(best) ? slip : best), word);
  }

  /** The words of a query that some page has. @param {string} query */
  const wanted = (query) => wordsOf(query.replace(WORD, corrected)).filter((word) => holders.has(word));

  /** How much of `words` is in `others`, from 0 to 1. Rare words count most.
   * @param {string[]} words @param {string[]} others */
  function share(words, others) {
    const shared = words.filter((word) => others.includes(word));
    return shared.length && sum(shared.map(rarity)) / sum(words.map(rarity));
  }

  /** @param {string[]} words */
  function rank(words) {
    const terms = [...new Set([...words, ...pairsOf(words)])].filter((term) => holders.has(term));
    const most = sum(terms.map(rarity));
    const scored = rows.flatMap(({ place, titles, counts, length, page }) => {
      const damping = 0.5 + (0.7 * length) / usualLength;
      const bm25 = sum(terms.map((term) => {
        const count = counts.get(term) ?? 0;
        return (rarity(term) * count) / (count + damping);
      }));
      if (!bm25) return [];
      const likeness = Math.max(...titles.map((title) => share(words, title) * share(title, words)));
      const weight = Object.entries(WEIGHTS).find(([start]) => place.address.startsWith(start))?.[1] ?? 1;
      return { place, score: weight * (bm25 / most + 0.7 * likeness + PAGE_WEIGHT * share(words, page)) };
    });
    /** @type {Map<string, number>} */
    const better = new Map();
    for (const hit of scored.sort((a, b) => b.score - a.score)) {
      const count = better.get(hit.place.page) ?? 0;
      hit.score *= REPEAT_WEIGHT ** count;
      better.set(hit.place.page, count + 1);
    }
    return scored.sort((a, b) => b.score - a.score).map((hit) => hit.place);
  }

  /** The entries of the errors that `tfhpc explain` knows. @param {string} query */
  async function knownErrors(query) {
    const { first, failures, notes, outlived } = await scanLog(query);
    return [first, ...failures, ...notes, ...outlived].flatMap((finding) => {
      const address = `learners/troubleshooting.html#${(finding?.entry ?? finding?.hint)?.anchor}`;
      return SEARCH_PLACES.filter((place) => place.address === address);
    });
  }

  /** Every place that matches, with the best first. @param {string} query */
  const find = async (query) => [...new Set([...(await knownErrors(query)), ...rank(wanted(query))])];

  return { WORD, wordsOf, wanted, find };
})();
