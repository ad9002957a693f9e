import { parseDuration } from "./duration.js";

/**
 * A Map from each project to its total minutes.
 * Each line is a project's name, which may hold spaces, and then a duration. Blank lines are skipped.
 */
export function totals(text) {
  const sums = new Map();
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const words = line.trim().split(/\s+/);
    const minutes = parseDuration(words.pop());
    const project = words.join(" ");
    sums.set(project, (sums.get(project) ?? 0) + minutes);
  }
  return sums;
}
