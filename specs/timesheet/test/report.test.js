import assert from "node:assert/strict";
import { test } from "node:test";

import { report } from "../src/report.js";

test("lists the longest project first", () => {
  assert.equal(report("mail 20m\nsite 1h\nsite 30m"), "site: 1h30m\nmail: 20m");
});
