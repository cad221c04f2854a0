import { projectApi, request } from "./api.js";
import { element, poll } from "./dom.js";
import { excerpt, prepare, thumbnail } from "./item.js";
import { _, quoted } from "./words.js";

const POLL_MS = 20_000;

/** Show reviewers' replies to the annotator's flags, each until it is dismissed. */
export function watchReplies(place, outbox) {
  const seen = new Set();

  function show({ id, item, note, reply, reviewer }) {
    const dismiss = () => {
      outbox.post("PUT", `${projectApi()}/replies/${id}/read`);
      card.remove();
    };
    const card = element(
      "div",
      { class: "reply stack" },
      element("strong", {}, _("%(reviewer)s replied", { reviewer })),
      thumbnail(item) || element("small", { dir: "auto" }, quoted(excerpt(item))),
      note && element("small", {}, _("You asked: %(note)s", { note })),
      element("p", { class: "as-typed", dir: "auto" }, reply),
      element("button", { type: "button", class: "small", click: dismiss }, _("Got it")),
    );
    seen.add(id);
    place.append(card);
  }

  async function check() {
    const { replies } = await request("GET", `${projectApi()}/replies`);
    await prepare(replies.map(({ item }) => item));
    replies.filter((each) => !seen.has(each.id)).forEach(show);
  }

  check().catch(() => {});
  poll(check, () => POLL_MS);
}
