const KATAKANA_OFFSET = 0x60;

/** The form in which text is compared: no widths, cases, separators, or katakana. */
function fold(text) {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[ァ-ヶ]/g, (kana) => String.fromCharCode(kana.charCodeAt(0) - KATAKANA_OFFSET))
    .replace(/[\s_-]+/g, " ")
    .trim();
}

/** A function from what was typed to the classes that match it, best first. */
export function classSearch(classes) {
  const index = classes.map((each) => [each, fold(each.name), fold(each.definition)]);
  return (typed) => {
    const query = fold(typed);
    if (!query) return classes;
    const words = query.split(" ");
    const rank = ([each, name, definition]) =>
      [
        each.code === query,
        name === query,
        name.startsWith(query),
        words.every((word) => ` ${name}`.includes(` ${word}`)),
        words.every((word) => name.includes(word)),
        words.every((word) => name.includes(word) || definition.includes(word)),
        each.code.startsWith(query),
      ].indexOf(true);
    return index
      .map((entry) => [entry[0], rank(entry)])
      .filter(([, place]) => place >= 0)
      .sort((a, b) => a[1] - b[1])
      .map(([each]) => each);
  };
}
