import { projectApi } from "../api.js";
import { byId } from "../dom.js";
import { submit } from "../forms.js";
import { previewUploads } from "../preview.js";
import { refresh } from "../regions.js";
import { upload } from "../upload.js";

previewUploads(`${projectApi()}/preview`);

// The file stays chosen, because a failed import is usually cured by one option and another try.
byId("import").onsubmit = (event) =>
  submit(event, async () => {
    await upload(undefined, "items", { dry_run: event.submitter === byId("dry-run") });
    await refresh();
    byId("imports").scrollIntoView({ block: "nearest" });
    return "Uploaded.";
  });

// A ready-made test set is one of the kinds and also a split, so each choice follows the other.
const { kind, split } = byId("import").elements;
let ready = false;
byId("import").onchange = ({ target }) => {
  if (target.name === "kind" && (ready || kind.value === "test")) split.value = ready ? "" : "test";
  if (target === split && ready) kind.value = "gold";
  ready = kind.value === "test";
};

byId("imports").onclick = (event) => {
  const question = event.target.closest("a")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
};
