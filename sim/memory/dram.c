#include "memory/dram.h"

enum { NONE = UINT16_MAX, READS = 0, WRITES = 1 };

#define NO_ROW UINT64_MAX

bool dram_choose_order(const struct config *config, bool *in_order, struct error *err)
{
    static const char *const orders[] = {"fr_fcfs", "fcfs"};
    unsigned chosen;
    const bool ok =
        config_choose(config, PARAM_hbm_scheduler, orders, COUNT_OF(orders), &chosen, err);
    *in_order = chosen == 1;
    return ok;
}

struct dram_spec dram_spec_of(const struct config *config, unsigned burst_bytes, bool in_order)
{
    return (struct dram_spec){
        .burst = time_for(burst_bytes, config->hbm_bandwidth / config->hbm_channels),
        .t_cl = config->hbm_t_cl,
        .t_rcd = config->hbm_t_rcd,
        .t_rp = config->hbm_t_rp,
        .t_ras = config->hbm_t_ras,
        .t_wr = config->hbm_t_wr,
        .t_rrd = config->hbm_t_rrd,
        .t_faw = config->hbm_t_faw,
        .t_rtw = config->hbm_t_rtw,
        .t_wtr = config->hbm_t_wtr,
        .t_switch = config->hbm_t_switch,
        .t_refi = config->hbm_t_refi,
        .t_rfc = config->hbm_t_rfc,
        .banks = config->hbm_banks,
        .refresh_banks = config->hbm_refresh_banks,
        .queue = config->hbm_queue,
        .write_batch = config->hbm_write_batch,
        .in_order = in_order};
}

sim_time dram_first_refresh(const struct dram_spec *spec, sim_time channels_first, unsigned bank)
{
    const uint64_t groups = divide_up(spec->banks, spec->refresh_banks);
    const sim_time due = channels_first + spec->t_refi / groups * (bank / spec->refresh_banks);
    return due > spec->t_refi ? due - spec->t_refi : due;
}

bool dram_init(struct dram *dram, const struct dram_spec *spec, sim_time first_refresh)
{
    *dram = (struct dram){.spec = spec,
                          .entries = malloc(2 * (size_t)spec->queue * sizeof *dram->entries),
                          .banks = malloc(spec->banks * sizeof *dram->banks),
                          .next = NEVER};
    for (unsigned i = 0; dram->banks && i < spec->banks; i++)
        dram->banks[i] = (struct dram_bank){
            .first = {NONE, NONE},
            .open_row = NO_ROW,
            .next_refresh = spec->t_rfc ? dram_first_refresh(spec, first_refresh, i) : NEVER,
            .closes_at = NEVER};
    return dram->entries && dram->banks && pool_init(&dram->pool, 2 * spec->queue);
}

void dram_free(struct dram *dram)
{
    free(dram->entries);
    free(dram->banks);
    pool_free(&dram->pool);
}

/* FCFS keeps reads and writes in one list, since it may not reorder them. */
static unsigned list_for(const struct dram *dram, bool write)
{
    return dram->spec->in_order ? READS : write;
}

/* Chooses the bank's next request: the oldest that hits its open row, or else the oldest. */
static void plan_bank(struct dram *dram, unsigned index, sim_time now)
{
    struct dram_bank *bank = &dram->banks[index];
    if (bank->closes_at <= now) {
        bank->open_row = NO_ROW;
        bank->can_open = bank->closes_at + dram->spec->t_rp;
    }
    bank->closes_at = NEVER;
    dram->want_open &= ~bit(index);
    dram->want_access &= ~bit(index);
    bank->chosen = bank->first[list_for(dram, dram->writing)];
    bank->before_chosen = NONE;
    if (bank->chosen == NONE)
        return;

    for (uint16_t at = bank->chosen, before = NONE; at != NONE && !dram->spec->in_order;
         before = at, at = dram->entries[at].next) {
        if (dram->entries[at].request.row == bank->open_row) {
            bank->chosen = at;
            bank->before_chosen = before;
            break;
        }
    }
    bank->age = dram->entries[bank->chosen].age;
    if (dram->entries[bank->chosen].request.row == bank->open_row) {
        dram->want_access |= bit(index);
        bank->ready = bank->can_access;
        return;
    }
    dram->want_open |= bit(index);
    bank->ready = bank->can_open;
    if (bank->open_row != NO_ROW) {
        bank->closes_at = max_u64(now, bank->can_close);
        bank->ready = bank->closes_at + dram->spec->t_rp;
    }
}

static void plan_all_banks(struct dram *dram, sim_time now)
{
    for (unsigned i = 0; i < dram->spec->banks; i++)
        plan_bank(dram, i, now);
}

/* Turning the bus around costs time, so FR-FCFS holds writes back until it has a batch. */
static bool consider_turning(struct dram *dram, sim_time now)
{
    const uint32_t batch = (uint32_t)min_u64(dram->spec->write_batch, dram->spec->queue);
    const bool is_over = !dram->queued[dram->writing] || dram->turn_length >= batch;
    const bool other_is_due = dram->writing ? dram->queued[READS] || !dram->queued[WRITES]
                                            : dram->queued[WRITES] >= batch;
    if (dram->spec->in_order || !is_over || !other_is_due)
        return false;
    dram->writing = !dram->writing;
    dram->turn_length = 0;
    plan_all_banks(dram, now);
    return true;
}

/* Offers as the next command the oldest that is ready by `gate`, or else the soonest. */
static void offer_banks(struct dram *dram, uint64_t banks, sim_time gate)
{
    if (!banks)
        return;
    /* One key for each bank, with its number in the low bits, spares the host any branch. */
    uint64_t first = UINT64_MAX;
    for (; banks; banks &= banks - 1) {
        const struct dram_bank *bank = &dram->banks[lowest_bit(banks)];
        uint64_t late = -(uint64_t)(bank->ready > gate);
        uint64_t order = (late & (bit(56) + bank->ready - gate)) | (~late & bank->age);
        first = min_u64(first, order * DRAM_MAX_BANKS + lowest_bit(banks));
    }
    sim_time time = max_u64(dram->banks[first % DRAM_MAX_BANKS].ready, gate);
    if (time < dram->next) {
        dram->next = time;
        dram->next_bank = first % DRAM_MAX_BANKS;
    }
}

static void find_next_command(struct dram *dram, sim_time now)
{
    uint64_t may_access = dram->want_access;
    if (dram->spec->in_order) {
        may_access = 0;
        for (uint64_t rest = dram->want_access; rest; rest &= rest - 1) {
            const struct dram_bank *bank = &dram->banks[lowest_bit(rest)];
            if (bank->age == dram->served) {
                may_access = bit(lowest_bit(rest));
                dram->writing = dram->entries[bank->chosen].request.write;
            }
        }
    }
    /* The bank that has the bus keeps it while it has hits, since a switch costs time. */
    const sim_time bus_free = max_u64(now, dram->bus_free[dram->writing]);
    if ((may_access & bit(dram->last_bank)) && dram->banks[dram->last_bank].ready <= bus_free)
        may_access = bit(dram->last_bank);
    dram->next = NEVER;
    offer_banks(dram, may_access, bus_free);
    offer_banks(dram, dram->want_open, max_u64(now, dram->can_open));
}

/* Refreshes happen lazily, so an idle bank costs nothing: only the latest one matters. */
static bool refresh_if_due(struct dram *dram, unsigned index, sim_time now)
{
    const struct dram_spec *spec = dram->spec;
    struct dram_bank *bank = &dram->banks[index];
    if (now < bank->next_refresh || bank->owes_access)
        return false;
    sim_time start = now - (now - bank->next_refresh) % spec->t_refi;
    bank->next_refresh = start + spec->t_refi;
    if (bank->open_row != NO_ROW)
        start = max_u64(start, bank->can_close);
    bank->open_row = NO_ROW;
    bank->closes_at = NEVER;
    bank->can_open = max_u64(bank->can_open, start + spec->t_rfc);
    /* However slow the rows are, one request gets through before the next refresh. */
    bank->owes_access = true;
    plan_bank(dram, index, now);
    return true;
}

void dram_push(struct dram *dram, sim_time now, const struct dram_request *request)
{
    uint16_t index = pool_take(&dram->pool);
    dram->entries[index] = (struct dram_entry){*request, dram->arrivals++, NONE};
    dram->queued[request->write]++;
    struct dram_bank *bank = &dram->banks[request->bank];
    unsigned list = list_for(dram, request->write);
    bool was_empty = bank->first[list] == NONE;
    *(was_empty ? &bank->first[list] : &dram->entries[bank->last[list]].next) = index;
    bank->last[list] = index;

    bool replanned = refresh_if_due(dram, request->bank, now);
    if (!replanned && list == list_for(dram, dram->writing) &&
        (was_empty || request->row == bank->open_row)) {
        plan_bank(dram, request->bank, now);
        replanned = true;
    }
    if (consider_turning(dram, now) || replanned)
        find_next_command(dram, now);
}

void dram_prefetch(const struct dram *dram)
{
    host_prefetch(dram->entries, dram->pool.ever_used * sizeof *dram->entries);
    for (uint64_t rest = dram->want_open | dram->want_access; rest; rest &= rest - 1)
        host_prefetch(&dram->banks[lowest_bit(rest)], sizeof *dram->banks);
}

static void open_row(struct dram *dram, struct dram_bank *bank, sim_time now)
{
    const struct dram_spec *spec = dram->spec;
    const unsigned window = COUNT_OF(dram->recent_opens);
    bank->open_row = dram->entries[bank->chosen].request.row;
    bank->unused_row = true;
    bank->closes_at = NEVER;
    bank->can_access = now + spec->t_rcd;
    bank->can_close = now + spec->t_ras;
    dram->recent_opens[dram->opens++ % window] = now + spec->t_faw;
    dram->can_open = max_u64(now + spec->t_rrd, dram->recent_opens[dram->opens % window]);
}

static void access_row(struct dram *dram, struct dram_bank *bank, sim_time now,
                       struct dram_served *served)
{
    const struct dram_spec *spec = dram->spec;
    const struct dram_entry *entry = &dram->entries[bank->chosen];
    const bool write = entry->request.write;
    const sim_time start = now + (entry->request.bank == dram->last_bank ? 0 : spec->t_switch);
    const sim_time end = start + entry->request.bursts * spec->burst;
    dram->last_bank = entry->request.bank;
    *served = (struct dram_served){entry->request, end + spec->t_cl, !bank->unused_row};
    bank->unused_row = false;
    bank->can_close = max_u64(bank->can_close, end + (write ? spec->t_wr : 0));
    dram->bus_free[write] = end;
    dram->bus_free[!write] = end + (write ? spec->t_wtr : spec->t_rtw);

    unsigned list = list_for(dram, write);
    uint16_t before = bank->before_chosen;
    *(before == NONE ? &bank->first[list] : &dram->entries[before].next) = entry->next;
    if (entry->next == NONE)
        bank->last[list] = before;
    pool_give(&dram->pool, bank->chosen);
    dram->queued[write]--;
    dram->served++;
    dram->turn_length++;
    bank->owes_access = false;
}

bool dram_step(struct dram *dram, struct dram_served *served)
{
    const sim_time now = dram->next;
    const unsigned index = dram->next_bank;
    const bool refreshed = refresh_if_due(dram, index, now);
    const bool accessed = !refreshed && !(dram->want_open & bit(index));
    if (accessed) {
        access_row(dram, &dram->banks[index], now, served);
        plan_bank(dram, index, now);
        consider_turning(dram, now);
    } else if (!refreshed) {
        open_row(dram, &dram->banks[index], now);
        plan_bank(dram, index, now);
    }
    find_next_command(dram, now);
    return accessed;
}
