import { byId } from "../dom.js";
import { submit } from "../forms.js";
import { refresh } from "../regions.js";
import { startRuleForm } from "../rule-form.js";
import { upload } from "../upload.js";

byId("predictions").onsubmit = (event) =>
  submit(event, async () => {
    await upload(undefined, "predictions");
    await refresh();
    byId("jobs").scrollIntoView({ block: "nearest" });
    return "Uploaded. The outcome is under Jobs.";
  });

if (byId("rule")) startRuleForm(byId("rule"), byId("preview"));
