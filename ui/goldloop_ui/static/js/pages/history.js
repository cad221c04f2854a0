import { byId } from "../dom.js";
import { loadGuide } from "../guide.js";
import { prepare, showItem } from "../item.js";
import { listenForKeys } from "../keys.js";
import { refresh } from "../regions.js";
import { sendReviews, showError } from "../review/queue.js";
import { createRuling } from "../ruling.js";

const item = JSON.parse(byId("text").dataset.item);

async function change(decision) {
  showError(null);
  await sendReviews([{ ...decision, item: item.id, reply: byId("note").value }]);
  byId("note").value = "";
  await refresh();
  byId("change").open = false;
}

await prepare([item]);
showItem(byId("text"), item);
const ruling = await createRuling(await loadGuide(), (decision) =>
  change(decision).catch(showError),
);
function show() {
  const { accepted, slots } = byId("current").dataset;
  ruling.show(item, JSON.parse(accepted), []);
  ruling.slots.show(JSON.parse(slots));
}

byId("change").ontoggle = () => {
  // Left on the summary, the focus would make Enter close it instead of confirming.
  if (byId("change").open) byId("text").focus({ preventScroll: true, focusVisible: false });
  show();
};
show();
listenForKeys();
