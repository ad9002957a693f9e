import { formatDuration } from "./duration.js";
import { totals } from "./sheet.js";

export function report(text) {
  return [...totals(text)]
    .sort((a, b) => b[1] - a[1])
    .map(([project, minutes]) => `${project}: ${formatDuration(minutes)}`)
    .join("\n");
}
