import { projectApi, request } from "../api.js";
import { byId } from "../dom.js";
import { fieldsOf, submit } from "../forms.js";
import { refresh } from "../regions.js";
import { startRuleForm } from "../rule-form.js";
import { upload } from "../upload.js";

function drawCost() {
  const place = byId("audit-cost");
  if (!place) return;
  const cost = place.dataset.price * fieldsOf(byId("certify")).audit_size;
  const digits = { minimumFractionDigits: 2, trailingZeroDisplay: "stripIfInteger" };
  place.textContent = place.dataset.form.replace("{}", cost.toLocaleString("en", digits));
}

byId("certify").oninput = drawCost;
byId("certify").onsubmit = (event) =>
  submit(event, async (form) => {
    const { error_rate: percent, audit_size } = fieldsOf(form);
    const wanted = { error_rate: percent / 100, audit_size };
    await request("POST", `${projectApi()}/certifications`, wanted);
    await refresh();
  });

byId("predictions").onsubmit = (event) =>
  submit(event, async () => {
    await upload(undefined, "predictions");
    await refresh();
    byId("jobs").scrollIntoView({ block: "nearest" });
    return "Uploaded. The outcome is under Jobs.";
  });

drawCost();
if (byId("rule")) startRuleForm(byId("rule"), byId("preview"));
