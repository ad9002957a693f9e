/** The minutes in "45m", "2h" or "1h30m". Throws a RangeError for any other text. */
export function parseDuration(text) {}

/** The shortest text for these minutes: "45m", "2h", "1h30m", and "0m" for none. */
export function formatDuration(minutes) {}
