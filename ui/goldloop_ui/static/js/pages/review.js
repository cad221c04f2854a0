import { byId } from "../dom.js";
import * as cards from "../review/cards.js";
import * as list from "../review/list.js";
import { showError } from "../review/queue.js";

(byId("review").dataset.mode === "list" ? list : cards).start().catch(showError);
