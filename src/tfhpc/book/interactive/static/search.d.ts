/** Written by search.py. */
declare const SEARCH_PLACES: {
  address: string;
  page: string;
  title: string;
  otherTitles: string[];
  text: string;
}[];
declare const SEARCH_SYNONYMS: Record<string, string[]>;

/** From Sphinx's language_data.js. */
declare const stopwords: string[];
declare const Stemmer: new () => { stemWord(word: string): string };
