// An answer widget for each task. Its class has:
//   field                            the name of its answer in requests
//   describe(value, item)            an answer in words
//   contrast(value, other, item)     how an answer departs from another in words, or "" if it does not
//   decorate(place, item, value, guide)  if it has one, draws an answer on its item
// A widget is made with { root, stage, onAnswer, onDraft }. The stage holds the item. It has:
//   setGuide(guide)                  take the project's classes
//   show(item, suggestions, marked)  get ready for another item
//   focus()                          take the keys back
//   draft                            the answer so far, if answers are put together: see composer.js
import { ClassPicker } from "./class-picker.js";

// Only a project of that task pays for a widget's code.
const WIDGETS = {
  single: async () => ClassPicker,
  multilabel: async () => (await import("./multilabel.js")).MultiLabel,
  spans: async () => (await import("./spans.js")).Spans,
};

export const loadWidget = (guide) => WIDGETS[guide.task]();
