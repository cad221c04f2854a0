import { byId } from "../dom.js";
import { loadGuide } from "../guide.js";
import { listenForKeys } from "../keys.js";
import { refresh } from "../regions.js";
import { sendReviews, showError } from "../review/queue.js";
import { Ruling } from "../ruling.js";

const current = (name) => JSON.parse(byId("current").dataset[name]);

async function change(decision) {
  showError(null);
  await sendReviews([{ ...decision, item: current("item") }]);
  await refresh();
  byId("change").open = false;
}

const ruling = new Ruling(await loadGuide(), (decision) => change(decision).catch(showError));
const show = () => ruling.show(current("accepted"));
byId("change").ontoggle = show;
show();
listenForKeys();
