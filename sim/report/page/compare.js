// Runs side by side.

const COMPARED_KERNELS = 100;
const COMPARED = [
    ['Time', 'time_us'],
    ['Of which launching', 'launch_us'],
    ['Throughput', 'tokens_per_s'],
    ['Model FLOPs use', 'mfu'],
    ['Arithmetic', 'gflops'],
    ['Useful bandwidth', 'bandwidth_gbs'],
    ['DRAM traffic', 'dram_bandwidth_gbs'],
    ['Bus bandwidth', 'bus_bandwidth_gbs'],
    ['Exposed communication', 'exposed_comm_us'],
    ['Pipeline bubble', 'bubble_us'],
    ['Memory per GPU', 'memory_bytes'],
    ['Instructions', 'warp_instructions'],
    ['Occupancy', 'occupancy'],
    ['Lanes active', 'simt_efficiency'],
    ['Latency hidden', 'latency_hidden'],
    ['L1 hit rate', 'l1_hit_rate'],
    ['L2 hit rate', 'l2_hit_rate'],
    ['L3 hit rate', 'l3_hit_rate'],
    ['Power', 'power_w'],
    ['Energy', 'energy_j'],
];

// The keys for which two runs have different values.
const CHANGED_KEYS = [...new Set(RUNS.flatMap((run) => [...run.config.keys()]))].filter(
    (key) => new Set(RUNS.map((run) => run.setting(key)).filter(Boolean)).size > 1);

// Whatever tells a run from the others: its config, its input, or one setting.
function runName(run) {
    const setting = (each) =>
        CHANGED_KEYS.length === 1 && `${CHANGED_KEYS[0]}=${each.setting(CHANGED_KEYS[0])}`;
    const names = [(each) => each.configName, (each) => each.input, setting];
    const name = names.find((of) => RUNS.some((other) => of(other) !== of(run)));
    return `${run.letter}: ${shorten(name?.(run) ?? `run ${run.id}`, 32)}`;
}

const runColumns = (cell) =>
    RUNS.map((run) => ({title: [swatch(run.colour), runName(run)], cell: (row) => cell(run, row)}));

function comparedCell(run, name) {
    if (!run.values.has(name))
        return html('span', {class: 'note'}, 'does not apply');
    const value = run.value(name), first = RUNS[0].value(name);
    const most = METRICS.get(name).unit === 'fraction' ? 1 : greatest(RUNS, (r) => r.value(name));
    const times = run !== RUNS[0] && METRICS.get(name).unit !== 'fraction' && first > 0 &&
                  value > 0 && value !== first &&
                  (value < first ? `A ÷ ${digits(first / value)}` : `A × ${digits(value / first)}`);
    return html('div', {class: 'compared'}, html('span', {}, metricText(name, value)),
                html('span', {class: 'note'}, times), bar([{value, colour: run.colour}], most));
}

function figuresCompared() {
    const rows = COMPARED.filter(([, name]) => RUNS.some((run) => run.value(name)));
    const first = {title: '', cell: ([label, name]) => term(label, name, definition(name))};
    return wide(
        section('figures', 'Figures', 'Bars in one row share a scale.',
                table([first, ...runColumns((run, [, name]) => comparedCell(run, name))], rows)));
}

function rooflinesCompared() {
    const runs = RUNS.filter((run) => dramPeak(run) && computeRoofs(run).length);
    const points = runs.flatMap(
        (run) => rooflinePoints(run)
                     .slice(0, COMPARED_KERNELS)
                     .map((point) => ({
                              ...point,
                              name: run.letter,
                              colour: run.colour,
                              shape: [...BOUNDS.values()][RUNS.indexOf(run) % BOUNDS.size].shape,
                              tip: [runName(run), ...point.tip],
                          })));
    if (!points.length)
        return undefined;
    // Runs on one machine share its roofs. Only the highest and FP32 are drawn.
    const machines = [...groupBy(runs, ({peaks}) => JSON.stringify(peaks)).values()].map(
        (alike) => ({
            memory: dramPeak(alike[0]),
            roofs: computeRoofs(alike[0]).filter(({name}, i) => !i || name.includes('FP32')),
            colour: alike.length > 1 ? COLOUR.muted : alike[0].colour,
            prefix: alike.length < runs.length ? `${alike.map(({letter}) => letter).join(', ')}: ` :
                                                 '',
        }));
    return section(
        'roofline', 'Roofline', rooflineLead(),
        legend(runs.map((run) => ({label: runName(run), colour: run.colour}))),
        rooflineChart(machines, points), rooflineNotes(points),
        runs.some(({launches}) => launches.length > COMPARED_KERNELS) &&
            note(`Only ${COMPARED_KERNELS} launches of a run are drawn. Its own tab has more.`));
}

function stallsCompared() {
    const charts = [...groupBy(RUNS.filter((run) => breakdown(run, run).total), (r) => r.isCpu)];
    const drawn = charts.map(([isCpu, runs]) => {
        const rows =
            runs.map((run) => ({
                         label: runName(run),
                         parts: breakdown(run, run).map((part) => ({...part, value: part.share})),
                     }));
        const axis = shareAxis(isCpu ? 'Share of the CPU\'s issue slots' : 'Share of warp-cycles');
        return [stateLegend(runs[0]), barChart(rows, axis)];
    });
    const busiest = RUNS.flatMap((run) => descending(run.resources, ({share}) => share)
                                              .slice(0, RUNS.length > 4 ? 1 : 3)
                                              .map(({name, share}) => ({
                                                       label: `${run.letter}: ${name}`,
                                                       value: share,
                                                       colour: run.colour,
                                                       text: percent(share)
                                                   })));
    return drawn.length ? section('stalls', 'Stalls', 'Where each run\'s time goes.', drawn,
                                  html('h3', {}, 'The busiest units'),
                                  barChart(busiest, shareAxis('Share of peak throughput'))) :
                          undefined;
}

// What a CPU and a GPU both have, but under different keys or none.
function machinesCompared() {
    const peak = (unit, found) => found && `${prefixed(found.value, unit)} (${found.name})`;
    const fp32 = (run) => run.peaks.find(({name}) => name === 'FP32');
    const facts = [
        [
            'Cores or SMs', (run) => run.isCpu ? plural(Number(run.setting('cpu.cores')), 'core') :
                                                 plural(Number(run.setting('sm.count')), 'SM')
        ],
        ['Clock', (run) => run.setting(run.isCpu ? 'cpu.clock' : 'sm.clock')],
        ['FP32 peak', (run) => fp32(run) && prefixed(fp32(run).value, 'FLOP/s')],
        ['Highest peak', (run) => peak('FLOP/s', computeRoofs(run)[0])],
        ['DRAM peak', (run) => peak('B/s', dramPeak(run))],
        [
            'FP32 ops:byte',
            (run) => fp32(run) && dramPeak(run) && digits(fp32(run).value / dramPeak(run).value)
        ],
        [
            'Last cache',
            (run) => run.isCpu ? `${run.setting('l3.size')} (L3)` : `${run.setting('l2.size')} (L2)`
        ],
    ];
    if (facts.every(([, of]) => RUNS.every((run) => of(run) === of(RUNS[0]))))
        return undefined;
    const columns =
        [{title: '', cell: ([label]) => label}, ...runColumns((run, [, of]) => of(run) || '–')];
    return wide(section('machines', 'Machines', 'One chip of each, at its full clock.',
                        table(columns, facts)));
}

function differences() {
    const settings =
        table([{title: 'Key', cell: command}, ...runColumns((run, key) => run.setting(key) || '–')],
              CHANGED_KEYS);
    const names = [...METRICS.keys()].filter((name) => RUNS.some((run) => run.value(name)));
    const first = {title: 'Metric', cell: (name) => term(command(name), name, definition(name))};
    return wide(section(
        'differences', 'Config differences',
        CHANGED_KEYS.length ? 'Keys for which two runs have different values.' : 'None.',
        CHANGED_KEYS.length > 0 && settings,
        RUNS.some((run) => run.isCpu !== RUNS[0].isCpu) &&
            note('Keys that only a CPU or only a GPU has are left out. A CPU\'s ', command('hbm'),
                 ' keys describe its DDR, and its ', command('l2.size'), ' is each core\'s own.'),
        lookUp('All metrics', () => table([first, ...runColumns(comparedCell)], names))));
}

const COMPARISON_VIEWS =
    [figuresCompared, rooflinesCompared, stallsCompared, machinesCompared, differences];
