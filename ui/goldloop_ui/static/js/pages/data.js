import { byId } from "../dom.js";
import { submit } from "../forms.js";
import { refresh } from "../regions.js";
import { upload } from "../upload.js";

// The file stays chosen, because a failed import is usually cured by one option and another try.
byId("import").onsubmit = (event) =>
  submit(event, async () => {
    await upload();
    await refresh();
    byId("imports").scrollIntoView({ block: "nearest" });
    return "Uploaded.";
  });
