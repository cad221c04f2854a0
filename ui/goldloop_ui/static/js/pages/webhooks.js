import { byId } from "../dom.js";

const form = byId("new-webhook");
const boxes = [...form.querySelectorAll("[type=checkbox]")];
const chosen = () => boxes.filter((box) => box.checked).map((box) => box.value);

form.onchange = () => boxes[0].setCustomValidity(chosen().length ? "" : "Choose an event.");
// This runs before the document's listener, which sends the form.
form.onsubmit = () => (form.elements.events.value = JSON.stringify(chosen()));
