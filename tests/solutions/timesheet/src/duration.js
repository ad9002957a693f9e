/** The minutes in "45m", "2h" or "1h30m". Throws a RangeError for any other text. */
export function parseDuration(text) {
  const found = /^(?:(\d+)h)?(?:(\d+)m)?$/.exec(text);
  if (!found || !text) throw new RangeError(`not a duration: ${text}`);
  return Number(found[1] ?? 0) * 60 + Number(found[2] ?? 0);
}

/** The shortest text for these minutes: "45m", "2h", "1h30m", and "0m" for none. */
export function formatDuration(minutes) {
  const hours = Math.floor(minutes / 60);
  return (hours ? `${hours}h` : "") + (minutes % 60 || !hours ? `${minutes % 60}m` : "");
}
