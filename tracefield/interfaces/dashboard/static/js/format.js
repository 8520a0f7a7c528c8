export const count = (number) => number.toLocaleString("en");

export const plural = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

export function decimal(number) {
  const size = Math.abs(number);
  if (size >= 1e5 || (size && size < 0.0005)) return number.toExponential(0);
  return number.toFixed(size >= 100 ? 0 : size && size < 0.1 ? 3 : 2);
}

export const rounded = (number) => count(Math.round(number * 10) / 10);

export const percent = (share) => `${(100 * Math.min(1, Math.max(0, share))).toFixed(2)}%`;

export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");

export function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  for (const [unit, length] of [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ]) {
    if (age >= length) return `${plural(Math.floor(age / length), unit)} ago`;
  }
  return "just now";
}

export const sentence = (text) => (/[.?!]$/.test(text) ? text : `${text}.`);
