// Numbers in units that a person reads, and times in the reader's zone. A missing value is a dash.

/** @typedef {(value: number | null) => string} Format */

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

/**
 * @param {(value: number) => string} format
 * @returns {Format}
 */
const orDash = (format) => (value) => (value === null || !Number.isFinite(value) ? '–' : format(value));

/** @param {[size: number, suffix: string][]} units Ascending. */
const inUnits = (units) =>
  orDash((value) => {
    const [size, suffix] = units.findLast(([each]) => Math.abs(value) >= each * 0.9995) ?? units[0];
    const scaled = value / size;
    return (Math.abs(scaled) < 1 ? twoDigits : threeDigits).format(scaled) + suffix;
  });

const timeUnits = inUnits([
  [1e-6, ' µs'],
  [1e-3, ' ms'],
  [1, ' s'],
  [60, ' min'],
  [3600, ' h'],
  [86400, ' d'],
]);
const short = inUnits([
  [1, ''],
  [1e3, 'k'],
  [1e6, 'M'],
  [1e9, 'G'],
]);

export const duration = orDash((seconds) => (seconds === 0 ? '0' : timeUnits(seconds)));
export const bytes = inUnits([
  [1, ' B'],
  [2 ** 10, ' KiB'],
  [2 ** 20, ' MiB'],
  [2 ** 30, ' GiB'],
]);
export const number = short;
export const count = orDash((value) => (value < 1e5 ? whole.format(value) : short(value)));
export const rate = orDash((perSecond) => `${short(perSecond)}/s`);
export const share = orDash((value) => `${(value < 0.1 ? twoDigits : threeDigits).format(value * 100)}%`);

/** A length of time, roughly. */
export const span = orDash((seconds) => {
  const minutes = Math.round(seconds / 60);
  if (seconds < 100) return `${Math.max(0, Math.round(seconds))} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.round(minutes / 60 / 24)} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ''}`;
});

const minutes = new Intl.DateTimeFormat(undefined, { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
const seconds = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const days = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

// These take seconds since 1970.
export const minute = orDash((time) => minutes.format(time * 1000));
export const second = orDash((time) => seconds.format(time * 1000));
export const day = orDash((time) => days.format(time * 1000));

/** With the day, unless that is today. */
export const moment = orDash((time) => (day(time) === day(Date.now() / 1000) ? '' : `${day(time)}, `) + second(time));
