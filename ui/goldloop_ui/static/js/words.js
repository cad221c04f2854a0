// A page in another language than English brings its part of the catalogue: see languages.py.
// Babel finds the calls of _ and ngettext, but not one among the arguments of another.
export const LANGUAGE = document.documentElement.lang;
const CATALOGUE = JSON.parse(document.body.dataset.words ?? "{}");
const PLURALS = ["zero", "one", "two", "few", "many", "other"];

/** A message as a list, with these strings, numbers or elements for its %(name)s. */
export const filled = (message, values) =>
  message.split(/%\((\w+)\)s/).map((part, place) => {
    const value = place % 2 ? values[part] : part;
    return typeof value === "number" ? value.toLocaleString(LANGUAGE) : value;
  });

export function _(message, values) {
  const own = CATALOGUE[message] ?? message;
  return values ? filled(own, values).join("") : own;
}

export function ngettext(one, many, num, values) {
  const rules = new Intl.PluralRules(LANGUAGE);
  const used = PLURALS.filter((each) => rules.resolvedOptions().pluralCategories.includes(each));
  const forms = CATALOGUE[one] ?? [one, many];
  const form = forms[used.indexOf(rules.select(num))] ?? forms.at(-1);
  return filled(form, { ...values, num }).join("");
}

export const either = (words) => words.join(_(" or "));
export const quoted = (text) => _("“%(text)s”", { text });
export const sentences = (...all) => all.filter(Boolean).join(/^(ja|zh)/.test(LANGUAGE) ? "" : " ");
