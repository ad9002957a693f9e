import assert from "node:assert/strict";
import { test } from "node:test";

import { formatDuration, parseDuration } from "../src/duration.js";

test("reads hours and minutes", () => {
  assert.deepEqual(["45m", "2h", "1h30m"].map(parseDuration), [45, 120, 90]);
});

test("refuses other text", () => {
  for (const text of ["", "90", "30m1h"]) assert.throws(() => parseDuration(text), RangeError);
});

test("writes the shortest form", () => {
  assert.deepEqual([0, 45, 120, 90].map(formatDuration), ["0m", "45m", "2h", "1h30m"]);
});
