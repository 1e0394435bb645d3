// The lane map: which of a warp's 32 threads took part in each instruction.

const LANE = {
    top: 18,
    height: 8
};

const issuesOf = (warp) => warp.events.filter(({state}) => state === 'selected');

function paintLanes(pen, view, capture, issues) {
    const first = Math.floor(view.from), last = Math.min(Math.ceil(view.to), issues.length);
    const lineOf = (index) => capture.ops.get(issues[index].op)?.line;
    // Neighbours that are alike make one box.
    const eachRun = (keyOf, paint) => {
        for (let from = first, to = first; from < last; from = to) {
            while (to < last && keyOf(to) === keyOf(from))
                to++;
            paint(from, to, view.x(from), view.x(to) - view.x(from));
        }
    };
    paintBox(pen, COLOUR.grid, view.left, LANE.top, view.right - view.left, 32 * LANE.height);
    eachRun((index) => issues[index].mask, (from, to, x, width) => {
        const {mask} = issues[from], colour = mask === 0xffffffff ? COLOUR.blue : COLOUR.orange;
        for (let lane = 0; lane < 32; lane++)
            if (mask >>> lane & 1)
                paintBox(pen, colour, x, LANE.top + lane * LANE.height, width, LANE.height);
    });
    for (let lane = 1; lane < 32; lane++)
        paintBox(pen, '#fff8', view.left, LANE.top + lane * LANE.height, view.right, 1);
    for (let index = first; view.scale >= 5 && index < last; index++)
        paintBox(pen, '#fff8', Math.round(view.x(index)), LANE.top, 1, 32 * LANE.height);
    eachRun(view.scale > 40 ? (index) => index : lineOf, (from, to, x, width) => {
        const name = opName(capture, issues[from]), line = lineOf(from);
        const texts = view.scale > 40 ? [name, name.split('.')[0]] :
                      line            ? [`line ${line}`, `${line}`] :
                                        [];
        if (texts.length && width > 22)
            paintBox(pen, COLOUR.grey, x, 3, 1, LANE.top - 3);
        paintLabel(pen, view, COLOUR.pale, texts, from, to, LANE.top / 2);
    });
}

function laneMap(capture, warp, controls) {
    const issues = issuesOf(warp);
    return zoomable({
        name: 'Active lanes of each instruction',
        from: 0,
        to: issues.length,
        leastSpan: 8,
        left: 48,
        height: LANE.top + 32 * LANE.height + 2,
        axis: {title: 'Instructions, in the order that the warp issued them', leastStep: 1},
        controls,
        paint: (pen, view) => paintLanes(pen, view, capture, issues),
        paintMargin(pen, view) {
            if (view.scale <= 40 && issues.some(({op}) => capture.ops.get(op)?.line))
                paintText(pen, COLOUR.muted, 'line', view.left - 6, LANE.top / 2, 'right');
            for (const lane of [0, 8, 16, 24, 31])
                paintText(pen, COLOUR.muted, `lane ${lane}`, view.left - 6,
                          LANE.top + (lane + 0.5) * LANE.height, 'right');
        },
        tip(index, y) {
            const event = issues[Math.floor(index)],
                  lane = Math.floor((y - LANE.top) / LANE.height);
            return [
                `${laneCount(event.mask)} of 32 lanes active, at cycle ${count(event.start)}`,
                command(opText(capture, event)),
                lane >= 0 && lane < 32 &&
                    `Lane ${lane} ${event.mask >>> lane & 1 ? 'takes part' : 'sits idle'}.`,
            ];
        },
    });
}

// Starts with the warp that has the most to show.
function laneMaps(capture) {
    const warps = capture.warps.filter((warp) => issuesOf(warp).length);
    if (!warps.length)
        return html('p', {class: 'empty'}, 'No warp issued in the captured cycles.');
    const interest = (warp) =>
        issuesOf(warp).length * new Set(issuesOf(warp).map(({mask}) => mask)).size;
    const frame = html('div');
    const first = warps.indexOf(descending(warps, interest)[0]);
    const choices = warps.map((warp, index) => [index, warpName(warp)]);
    const picker = menu('Warp', choices, first, (index) => {
        show(index);
        drawSized(frame);
        picker.querySelector('select').focus();
    });
    const show = (index) => frame.replaceChildren(...laneMap(capture, warps[index], picker));
    show(first);
    const colours = [
        {label: 'Active, with the whole warp', colour: COLOUR.blue},
        {label: 'Active, while others idle', colour: COLOUR.orange},
        {label: 'Idle', colour: COLOUR.grid},
    ];
    const isPart = capture.end < capture.kernel_cycles;
    return [
        legend(colours), frame,
        isPart &&
            note(`This ends at cycle ${count(capture.end)} of ${count(capture.kernel_cycles)}. `,
                 command('--capture cycles=N'), ' shows more, and so any later paths.')
    ];
}

function laneHistogram(kernel) {
    const ranges = [[32, 32], [25, 31], [17, 24], [9, 16], [5, 8], [2, 4], [1, 1], [0, 0]];
    const rows = ranges.map(([from, to]) => {
        const lanes = Array.from({length: to - from + 1}, (_, i) => `lanes_${from + i}`);
        const value = ratio(sum(lanes, kernel.value), kernel.value('warp_instructions'));
        const label = from === to ? plural(from, 'lane') : `${from} to ${to}`;
        return {
            label,
            value,
            colour: to === 32 ? COLOUR.blue : COLOUR.orange,
            text: percent(value)
        };
    });
    return [
        html('h3', {}, 'The whole kernel'),
        barChart(rows, shareAxis('Share of warp instructions')),
        html('p', {class: 'finding'}, 'An instruction has ',
             html('b', {}, `${digits(32 * kernel.value('simt_efficiency'))} of 32 lanes`),
             ' active on average.'),
    ];
}

// For a whole run, shows the captured kernel that diverges most, if any does.
function lanesView({run, scope, kernel: usual, about}) {
    if (!usual || run.isCpu)
        return undefined;
    const idle = (each) => 1 - each.value('simt_efficiency');
    const divergent = [...run.kernels.values()].filter(
        (each) => scope === run && idle(each) > 0.3 && run.captures.has(each.kernel_id));
    const kernel = descending(divergent, idle)[0] ?? usual;
    const lead = [
        about(kernel), 'A warp\'s 32 threads share each instruction. When they ',
        term('diverge', 'Divergence', 'Threads of one warp take different sides of a branch.'),
        ', the paths run one after another, and the lanes that are not on a path sit idle.'
    ];
    const map = missingCapture(run, kernel) ?? laneMaps(run.captures.get(kernel.kernel_id));
    return wide(section('lanes', 'Lane map', lead,
                        html('div', {class: 'beside'}, html('div', {}, map),
                             html('div', {}, laneHistogram(kernel)))));
}
