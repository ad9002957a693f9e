import assert from "node:assert/strict";
import { test } from "node:test";

import { totals } from "../src/sheet.js";

test("adds up the lines of a project", () => {
  assert.deepEqual(totals("site 1h\n\ntax return 20m\nsite 15m\n"), new Map([["site", 75], ["tax return", 20]]));
});

test("an empty sheet has no projects", () => {
  assert.equal(totals("").size, 0);
});
