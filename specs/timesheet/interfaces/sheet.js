import { parseDuration } from "./duration.js";

/**
 * A Map from each project to its total minutes.
 * Each line is a project's name, which may hold spaces, and then a duration. Blank lines are skipped.
 */
export function totals(text) {}
