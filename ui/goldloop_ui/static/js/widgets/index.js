// An answer widget for each task. A widget is made with (root, onAnswer), and has:
//   field                      the name of its answer in requests
//   setGuide(guide)            take the project's classes
//   show(suggestions, marked)  get ready for another item
//   mark(values)               show which answers stand
//   describe(value)            an answer in words
import { ClassPicker } from "./class-picker.js";

const WIDGETS = { single: ClassPicker };

export function createWidget(guide, root, onAnswer) {
  const widget = new WIDGETS[guide.task](root, onAnswer);
  widget.setGuide(guide);
  return widget;
}
