// Several GPUs: what each did over time, the links between them, and an LLM's time and memory.

const SHOWN_DEVICES = 32, STREAMS_EACH = 8, SPAN_ROW = 20;

const SPAN_KINDS = new Map([
    ['compute', {label: 'Compute', colour: COLOUR.blue}],
    ['communication', {label: 'Communication', colour: COLOUR.orange}],
    ['waiting', {label: 'Waiting for other GPUs', colour: COLOUR.grey}],
]);
const BACKWARD = {
    label: 'Compute, backward',
    colour: COLOUR.sky
};
const spanKind = (run, {kind, name}) =>
    run.isLlm && name.startsWith('backward') ? BACKWARD : SPAN_KINDS.get(kind) ?? BACKWARD;

const LLM_STREAMS = ['compute', 'tensor', 'context', 'expert', 'data', 'pipeline'];

const deviceName = ({device, count: alike}) =>
    alike > 1 ? `GPUs ${count(device)}–${count(device + alike - 1)}` : `GPU ${count(device)}`;

// A row for each stream of each device.
function layOutSpans(run) {
    const byDevice = groupBy(run.spans, ({device}) => device);
    let y = 0;
    return run.devices.slice(0, SHOWN_DEVICES).flatMap((device) => {
        const streams = [...groupBy(byDevice.get(device.device) ?? [], ({stream}) => stream)];
        y += 6;
        return streams.sort(([a], [b]) => a - b).map(([stream, spans], i) => {
            // Streams beyond the last row share it.
            y += i < STREAMS_EACH ? SPAN_ROW : 0;
            const name = run.isLlm ? LLM_STREAMS[stream] : `stream ${stream}`;
            return {device, name, spans, index: i, y: y - SPAN_ROW};
        });
    });
}

function paintSpans(pen, view, run, rows, axis) {
    for (const {y} of rows)
        paintBox(pen, COLOUR.pale, view.left, y, view.right, SPAN_ROW - 2);
    for (const {y, spans} of rows) {
        for (const span of spans) {
            const from = axis.of(span.start_us), to = axis.of(span.end_us);
            if (to < view.from || from > view.to)
                continue;
            const left = Math.max(view.x(from), 0), width = Math.min(view.x(to), 1e4) - left;
            const {colour} = spanKind(run, span);
            paintBox(pen, colour, left, y, Math.max(width - (width > 4), 1), SPAN_ROW - 2);
            const texts =
                [span.name, span.name.replace(/^(f|b)\w+ward /, (_, f) => f.toUpperCase())];
            paintLabel(pen, view, colour, texts, from, to, y + SPAN_ROW / 2 - 1);
        }
    }
}

function spanChart(run) {
    const rows = layOutSpans(run), end = greatest(run.spans, (span) => span.end_us);
    if (!rows.length || !(end > 0))
        return undefined;
    const axis = timeAxis('Time', end), start = axis.of(least(run.spans, (span) => span.start_us));
    const chart = zoomable({
        name: 'Compute and communication over time',
        from: Math.min(start, axis.most * 0.999),
        to: axis.most,
        leastSpan: axis.most / 1e5,
        left: 74 + 6.6 * greatest(rows, ({device}) => deviceName(device).length),
        height: rows.at(-1).y + SPAN_ROW + 2,
        axis,
        paint: (pen, view) => paintSpans(pen, view, run, rows, axis),
        paintMargin(pen, view) {
            for (const {device, name, index, y} of rows.filter((row) => row.index < STREAMS_EACH)) {
                paintText(pen, COLOUR.ink, index ? '' : deviceName(device), 0, y + 9);
                paintText(pen, COLOUR.muted, name, view.left - 6, y + 9, 'right');
            }
        },
        tip(time, y, view) {
            const near = 1 / view.scale;
            const isHere = (s) =>
                axis.of(s.start_us) <= time + near && time - near <= axis.of(s.end_us);
            const row = rows.find((r) => y >= r.y && y < r.y + SPAN_ROW && r.spans.some(isHere));
            const span = row?.spans.find(isHere);
            return span && [
                span.name,
                `${spanKind(run, span).label}: ${duration(span.end_us - span.start_us)}, from ` +
                    `${duration(span.start_us)}.`,
                `${deviceName(row.device)}, ${row.name}.`,
            ];
        },
    });
    return [legend([...new Set(run.spans.map((span) => spanKind(run, span)))]), chart];
}

function timelineView({run}) {
    if (!run.isCluster)
        return undefined;
    const lead = [
        'Each row is a ',
        term('stream', 'Stream', 'A queue of work on one GPU. Different streams can overlap.'),
        ', and GPUs that do the same share their rows. Communication costs time only where no ',
        'compute runs beside it.',
        run.isLlm && ' A pass over the layers includes its tensor, context and expert collectives.',
    ];
    const devices = run.devices.length + run.devices.leftOut - SHOWN_DEVICES;
    const spans = run.spans.leftOut + run.spans_left_out;
    const leftOut = note(devices > 0 && `Left out: ${count(devices)} more rows of GPUs. `,
                         spans > 0 && `Left out: the last ${plural(spans, 'bar')}.`);
    return wide(section('gpus', 'GPUs over time', lead, spanChart(run), leftOut));
}

const DEVICE_PARTS = [
    {label: 'Compute', colour: COLOUR.blue, of: (row) => row.compute_us - row.overlapped_comm_us},
    {
        label: 'Both',
        colour: COLOUR.green,
        of: (row) => row.overlapped_comm_us,
        tip: 'Communication that is hidden behind compute.',
    },
    {
        label: 'Exposed communication',
        colour: COLOUR.orange,
        of: (row) => row.exposed_comm_us,
        tip: 'The GPU only communicates, or waits for other GPUs to.',
    },
    {label: 'Idle', colour: COLOUR.grey, of: (row) => row.idle_us},
];

function deviceSplitView({run}) {
    if (!run.devices.length)
        return undefined;
    const us = run.value('time_us'), axis = timeAxis('Time', us);
    const rows =
        run.devices.slice(0, SHOWN_DEVICES)
            .map((row) => ({
                     label: deviceName(row),
                     text: percent(ratio(row.compute_us, us)),
                     parts: DEVICE_PARTS.map(({label, colour, of}) => {
                         return {colour, value: axis.of(of(row)), tip: [label, duration(of(row))]};
                     }),
                 }));
    return section('split', 'Each GPU\'s time', 'The figure is the share in which it computes.',
                   legend(DEVICE_PARTS), barChart(rows, axis));
}

const STEP_PARTS = [
    ['Compute-bound kernels', 'compute_bound_us', COLOUR.blue],
    ['Memory-bound kernels', 'memory_bound_us', COLOUR.sky],
    ['Tensor parallelism', 'exposed_tensor_us', COLOUR.orange],
    ['Context parallelism', 'exposed_context_us', COLOUR.orange],
    ['Expert parallelism', 'exposed_expert_us', COLOUR.orange],
    ['Data parallelism', 'exposed_data_us', COLOUR.orange],
    ['Pipeline transfers', 'exposed_pipeline_us', COLOUR.orange],
    ['Waiting for a straggler', 'straggler_wait_us', COLOUR.vermilion],
    ['Pipeline bubble', 'bubble_us', COLOUR.grey],
];

function stepView({run}) {
    if (!run.isLlm)
        return undefined;
    const rows = STEP_PARTS.filter(([, metric]) => run.value(metric))
                     .map(([label, metric, colour]) => ({
                              label,
                              colour,
                              value: ratio(run.value(metric), run.value('time_us')),
                              text: duration(run.value(metric)),
                              tip: [label, definition(metric)],
                          }));
    return section('step', 'The step\'s time',
                   'For the mean GPU. Communication counts only where compute does not hide it.',
                   barChart(rows, shareAxis('Share of the step')));
}

const HOLDINGS = [
    ['Weights', 'weight_bytes', 'The model\'s parameters.'],
    ['KV cache', 'kv_cache_bytes', 'The keys and values of earlier tokens.'],
    [
        'Activations', 'activation_bytes',
        'Layers\' results. Training keeps them for its backward pass.'
    ],
    ['Gradients', 'gradient_bytes', 'One for each weight that this GPU trains.'],
    ['Optimizer', 'optimizer_bytes', 'The optimizer\'s running averages and exact weights.'],
];

function memoryUseView({run}) {
    if (!run.value('memory_bytes'))
        return undefined;
    const used = run.value('memory_bytes'), capacity = settingBytes(run, 'hbm.capacity');
    const axis = unitAxis('Memory, up to the GPU\'s capacity', Math.max(used, capacity), BYTE_UNITS,
                          1, 1024);
    const parts = HOLDINGS
                      .map(([label, metric, help], i) => ({
                               label,
                               colour: seriesColour(i),
                               value: axis.of(run.value(metric)),
                               text: bytes(run.value(metric)),
                               tip: [label, help],
                           }))
                      .filter(({value}) => value > 0);
    const all = {label: 'In use', strong: true, text: bytes(used)};
    const whole = parts.length ? {parts} : {value: axis.of(used), colour: COLOUR.blue};
    return section(
        'capacity', 'Memory use',
        `The fullest GPU uses ${percent(ratio(used, capacity))} of its ${bytes(capacity)}.`,
        barChart([{...all, ...whole}, ...parts], axis));
}

function linksView({run}) {
    const {links} = run;
    if (!links.length)
        return undefined;
    const rows = links.slice(0, 12).map(
        (link) => ({
            label: link.name,
            value: link.utilization,
            colour: COLOUR.orange,
            text: percent(link.utilization),
            tip: [
                link.name, `${plural(link.count, 'link')} of ${digits(link.peak_gbs)} GB/s.`,
                `Each carried ${bytes(link.bytes)}.`
            ],
        }));
    const more = links.length + links.leftOut - rows.length;
    const method = run.algorithm && ` The longest collective used the ${
                                        run.algorithm} algorithm and the ${run.protocol} protocol.`;
    return section('links', 'Links', ['The traffic one way, over the whole run.', method],
                   barChart(rows, shareAxis('Share of peak bandwidth')),
                   more > 0 && note(`Left out: ${plural(more, 'quieter link')}.`));
}
