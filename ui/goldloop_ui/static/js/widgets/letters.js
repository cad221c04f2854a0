// A text as people see it. All offsets are code points, with the end exclusive, as on the server.

const GRAPHEMES = new Intl.Segmenter(undefined, { granularity: "grapheme" });
const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });
const BLANK = /^[\s\p{Cc}\p{Cf}]+$/u;
// Japanese and Chinese are selected by character. An apostrophe parts "Oslo" from "Oslo's".
const ALONE = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ーｰ'’]/u;

export const overlap = (a, b) => a.start < b.end && b.start < a.end;
export const union = (a, b) => ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) });

/** The first of `count` places that passes a test which all later ones pass too, or `count`. */
export function firstPassing(count, test) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The visible characters of a text, each { start, end, word }. A letter is a whole grapheme and
 * never white space, so a range made of letters splits no character and has no blank edge.
 */
export function lettersOf(text) {
  const wordStarts = new Set(Array.from(WORDS.segment(text), ({ index }) => index));
  const letters = [];
  let end = 0;
  let word = null;
  for (const { segment, index } of GRAPHEMES.segment(text)) {
    const start = end;
    end += [...segment].length;
    if (wordStarts.has(index)) word = null;
    if (BLANK.test(segment)) continue;
    const alone = ALONE.test(segment);
    if (alone || !word) word = { start };
    word.end = end;
    letters.push({ start, end, word });
    if (alone) word = null;
  }
  return letters;
}

/** The places among the letters of the first and last that a range touches. */
export const placesOf = (letters, { start, end }) => ({
  start: firstPassing(letters.length, (place) => letters[place].end > start),
  end: firstPassing(letters.length, (place) => letters[place].start >= end) - 1,
});
