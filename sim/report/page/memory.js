// The memory hierarchy as a diagram. Levels are boxes, and traffic flows between them.

const BOX_HEIGHT = 46, LEVEL_HEIGHT = 112, SECTOR = 32;

// The whole run's traffic is that of all its GPUs, so its boxes say how many of each there are.
const copies = (run, scope) =>
    scope === run && run.value('gpus') > 1 ? `${count(run.value('gpus'))} × ` : '';

// A box is {row, name, text, share, tip}, and may keep to `side` 0 or 1. A flow lies below its row.
function gpuHierarchy(run, scope) {
    const {value} = scope, sectors = (...names) => SECTOR * sum(names, value);
    const hits = (metric, seen, merges) => {
        const merged = ratio(sectors(merges), seen);
        const more = merged >= 0.05 ? `, ${percent(merged)} in flight` : '';
        const tip = `${definition(metric)} A sector in flight was already on its way for another.`;
        return seen ? {share: value(metric), text: `${percent(value(metric))} hits${more}`, tip} :
                      {text: 'not used'};
    };
    const bulk = {read: sectors('tma_read_sectors'), written: sectors('tma_write_sectors')};
    const passes = value('shared_wavefronts'), hasShared = passes + bulk.read + bulk.written > 0;
    const conflicts = ratio(value('shared_bank_conflicts'), passes),
          side = hasShared ? 0 : undefined;
    const wasted = ratio(value('global_wasted_sectors'), value('global_sectors'));
    const fromL2 = sectors('l2_read_sectors');
    const toL2 = sectors('l2_write_sectors', 'l2_atomic_sectors');
    const boxes = [
        {
            row: 0,
            name: `Warps on ${copies(run, scope)}${plural(Number(run.setting('sm.count')), 'SM')}`,
            text: `${amount(value('global_requests'))} requests; ${
                percent(wasted)} of sectors wasted`,
            tip: 'Memory moves in sectors of 32 bytes. Scattered lanes use only a part of each.',
        },
        {
            row: 1,
            side,
            name: 'L1 cache',
            ...hits('l1_hit_rate', sectors('l1_load_sectors', 'l1_store_sectors'),
                    'l1_load_merges'),
        },
        hasShared && {
            row: 1,
            side: 1,
            name: 'Shared memory',
            text: `${percent(conflicts)} bank conflicts`,
            tip: 'Lanes that need different words of one bank take turns, in extra passes.',
        },
        {
            row: 2,
            name: `L2 cache, ${copies(run, scope)}${run.setting('l2.size')}`,
            ...hits('l2_hit_rate', fromL2 + toL2, 'l2_merges')
        },
        dramBox(run, scope, 3),
    ];
    const flows = [
        {
            row: 0,
            side,
            read: sectors('l1_load_sectors'),
            written: sectors('l1_store_sectors', 'l1_atomic_sectors'),
        },
        hasShared && {row: 0, side: 1, text: `${amount(passes)} passes`},
        {
            row: 1,
            side,
            read: Math.max(fromL2 - bulk.read, 0),
            written: Math.max(toL2 - bulk.written, 0),
        },
        bulk.read + bulk.written > 0 && {row: 1, side: 1, ...bulk, by: ' by TMA'},
        dramFlow(scope, 2),
    ];
    return {boxes, flows};
}

function cpuHierarchy(run, scope) {
    const {value} = scope;
    const cache = (row, whose) => ({
        row,
        name: `L${row} cache, ${run.setting(`l${row}.size`)} ${whose}`,
        text: value(`l${row}_bytes`) ? `${percent(value(`l${row}_hit_rate`))} hits` : 'not used',
        share: value(`l${row}_hit_rate`),
        tip: definition(`l${row}_hit_rate`),
    });
    const cores = {
        row: 0,
        name: plural(Number(run.setting('cpu.cores')), 'core'),
        text: `${amount(value('l1_accesses'))} accesses; ${amount(value('tlb_misses'))} TLB misses`,
        tip: 'The TLB caches where pages are. After a miss, the core has to look the page up.',
    };
    return {
        boxes: [
            cores, cache(1, 'a core'), cache(2, 'a core'), cache(3, 'in all'),
            dramBox(run, scope, 4)
        ],
        flows: [
            ...[0, 1, 2].map((row) => ({row, both: value(`l${row + 1}_bytes`)})), dramFlow(scope, 3)
        ],
    };
}

function dramBox(run, scope, row) {
    const peak = dramPeak(run), {value} = scope, share = value('hbm_utilization');
    return {
        row,
        name: peak ? `${peak.name}, ${copies(run, scope)}${prefixed(peak.value, 'B/s')}` : 'DRAM',
        text: `${percent(share)} of peak; ${percent(value('dram_row_hit_rate'))} row hits`,
        share,
        tip: 'DRAM reads a whole row into a buffer. A request for the open row is a row hit.',
    };
}

const dramFlow = ({value}, row) =>
    ({row, read: value('dram_read_bytes'), written: value('dram_write_bytes')});

function drawBox({name, text, share, tip}, x, y, width) {
    const centre = {x: x + width / 2, 'text-anchor': 'middle'};
    const gauge = {x: x + 1, y: y + BOX_HEIGHT - 5, height: 4, fill: COLOUR.green};
    return svg('g', {tip: [`${name}: ${text}`, tip]},
               svg('rect', {class: 'level', x, y, width, height: BOX_HEIGHT, rx: 3}),
               share > 0 && svg('rect', {...gauge, width: (width - 2) * Math.min(share, 1)}),
               svg('text', {...centre, y: y + 18, class: 'strong'}, name),
               svg('text', {...centre, y: y + 34}, text));
}

// Points up if `tipY` is above `tailY`.
function arrow(x, tailY, tipY, thickness, fill) {
    const half = thickness / 2, head = half + 4, neck = tipY + Math.sign(tailY - tipY) * 11;
    const d = `M${x - half} ${tailY}V${neck}H${x - head}L${x} ${tipY}L${x + head} ${neck}` +
              `H${x + half}V${tailY}z`;
    return svg('path', {d, fill});
}

function drawFlow(flow, x, top, width, most, us) {
    const bottom = top + LEVEL_HEIGHT - BOX_HEIGHT - 6, middle = x + width / 2,
          y = (top + bottom) / 2;
    if (flow.read === undefined) {
        const thickness = 3 + 12 * ratio(flow.both ?? 0, most),
              centre = middle - (flow.text ? 30 : 0);
        const rate = `${prefixed(ratio(flow.both, us) * 1e6, 'B/s')}, both ways`;
        return [
            [top, bottom].map((end) => arrow(centre, y, end, thickness, COLOUR.muted)),
            svg('text', {x: centre + 18, y, class: 'strong'}, flow.text ?? bytes(flow.both)),
            flow.both > 0 && svg('text', {x: centre + 18, y: y + 14, class: 'axis'}, rate),
        ];
    }
    return [['read', -1, COLOUR.blue], ['written', 1, COLOUR.orange]].map(([way, sign, colour]) => {
        const size = flow[way], rate = prefixed(ratio(size, us) * 1e6, 'B/s');
        const ends = sign < 0 ? [bottom, top] : [top, bottom];
        const place = {x: middle + sign * 28, 'text-anchor': sign < 0 ? 'end' : 'start'};
        const caption = way + (flow.by ?? '');
        return svg('g', {tip: [`${bytes(size)} ${caption}`, `${rate} on average.`]},
                   arrow(middle + sign * 13, ...ends, 1.5 + 14 * ratio(size, most),
                         size ? colour : COLOUR.grid),
                   svg('text', {...place, y: y - 9, class: 'strong'}, bytes(size)),
                   svg('text', {...place, y: y + 5, class: 'axis'}, width > 220 ? caption : way),
                   size > 0 && svg('text', {...place, y: y + 19, class: 'axis'}, rate));
    });
}

function drawHierarchy(hierarchy, us, room) {
    const boxes = hierarchy.boxes.filter(Boolean), flows = hierarchy.flows.filter(Boolean);
    const width = Math.max(room, boxes.some(({side}) => side) ? 340 : 280), half = width / 2 - 7;
    const span = ({side}) => side === undefined ? [1, width - 2] : [1 + side * (half + 12), half];
    const most =
        greatest(flows, ({read = 0, written = 0, both = 0}) => Math.max(read, written, both));
    const height = boxes.at(-1).row * LEVEL_HEIGHT + BOX_HEIGHT + 2;
    const top = ({row}) => 1 + row * LEVEL_HEIGHT;
    return svg('svg', {width, height, role: 'img', 'aria-label': 'Memory hierarchy'},
               boxes.map((box) => drawBox(box, span(box)[0], top(box), span(box)[1])),
               flows.map((flow) => drawFlow(flow, span(flow)[0], top(flow) + BOX_HEIGHT + 3,
                                            span(flow)[1], most, us)));
}

function memoryView({run, scope}) {
    if (!run.launches.length)
        return undefined;
    const hierarchy = (run.isCpu ? cpuHierarchy : gpuHierarchy)(run, scope),
          us = scope.value('time_us');
    const chart = sized((node, width) => node.replaceChildren(drawHierarchy(hierarchy, us, width)));
    const lead = [
        'An arrow\'s width is its traffic. Each cache answers its ',
        term('hits', 'Hit', 'A request for data that the cache already holds.'),
        ' itself, and passes the rest down.',
        copies(run, scope) && ' Amounts are for all GPUs together.'
    ];
    return section('memory', 'Memory hierarchy', lead, chart);
}
