// Numbers as people read them, and small sums.

const ratio = (part, whole) => whole > 0 ? part / whole : 0;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const greatest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), -Infinity);
const least = (items, of) => -greatest(items, (item) => -of(item));
const descending = (items, of) => [...items].sort((a, b) => of(b) - of(a));

function groupBy(items, keyOf) {
    const groups = new Map();
    for (const item of items)
        (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
    return groups;
}

const wholeNumbers = new Intl.NumberFormat('en-US');
const count = (value) => wholeNumbers.format(Math.round(value));
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
const digits = (value) => Math.abs(value) >= 100 ? count(value) : `${Number(value.toPrecision(3))}`;
const shorten = (text, most) => text.length > most ? `${text.slice(0, most - 1)}…` : text;

function percent(share) {
    if (share > 0 && share < 0.001)
        return '<0.1%';
    return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

// The largest of `units` that the value fills. Each is `step` times the one before.
function unitFor(value, units, step = 1000) {
    const power = Math.floor(Math.log(Math.abs(value) || 1) / Math.log(step) + 1e-9);
    const index = clamp(power, 0, units.length - 1);
    return {size: step ** index, name: units[index]};
}

function scaled(value, units, step) {
    const {size, name} = unitFor(value, units, step);
    return `${digits(value / size)} ${name}`.trim();
}

const TIME_UNITS = ['ns', 'µs', 'ms', 's'];
const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const prefixed = (value, unit) => scaled(value, ['', ...'kMGTPE'].map((prefix) => prefix + unit));
const bytes = (value) => scaled(value, BYTE_UNITS, 1024);
const duration = (us) => us ? scaled(us * 1000, TIME_UNITS) : '0';
const energy = (joules) => scaled(joules * 1e9, ['nJ', 'µJ', 'mJ', 'J', 'kJ', 'MJ', 'GJ']);
const amount = (value) => value < 1e6 ? count(value) : prefixed(value, '');

const UNIT_FORMATS = new Map([
    ['us', duration],
    ['fraction', percent],
    ['bytes', bytes],
    ['J', energy],
    ['W', (value) => prefixed(value, 'W')],
    ['GB/s', (value) => prefixed(value * 1e9, 'B/s')],
    ['GFLOP/s', (value) => prefixed(value * 1e9, 'FLOP/s')],
]);

// A metric's value, by its unit.
const withUnit = (value, unit) => UNIT_FORMATS.get(unit)?.(value) ?? `${digits(value)} ${unit}`;
