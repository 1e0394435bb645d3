/* Loads, stores, atomics and warp instructions, against models written from the PTX ISA. */
#include "support/trials.h"

static uint64_t swap(struct trial *t)
{
    t->second = t->a;
    return t->b;
}

static uint64_t extended(const struct trial *t, uint64_t bits)
{
    const struct type *type = t->is->type;
    return type->kind == 's' ? (uint64_t)signed_value(bits, type->bits) : bits & ones(type->bits);
}

static uint64_t load(struct trial *t)
{
    return extended(t, t->a);
}

static uint64_t load_pair(struct trial *t)
{
    t->second = extended(t, t->a >> t->is->type->bits);
    return load(t);
}

static uint64_t store(struct trial *t)
{
    return (t->a & ~ones(t->is->type->bits)) | (t->b & ones(t->is->type->bits));
}

#define LOAD(space, at, results, source) \
    "st" space ".b64 [" at "], " source "; $ " results ", [" at "];"
#define STORE(space, at) \
    "st" space ".b64 [" at "], #1; $ [" at "], #2; ld" space ".b64 #0, [" at "];"
#define NARROW "{b8,b16,b32,u8,u16,u32,s8,s16,s32}"

static void loads_extend_and_stores_cut(void **state)
{
    (void)state;
    static const struct rule rules[] = {
        {"ld{,.global,.volatile.global}." NARROW, "q=q", load,
         LOAD(".global", "%global", "#0", "#1")},
        {"ld.global.{u8,s8,u16,s16}", "r=q", load, LOAD(".global", "%global", "#0", "#1")},
        {"ld.global.{u8,s8}", "h=q", load, LOAD(".global", "%global", "#0", "#1")},
        {"ld.shared." NARROW, "q=q", load, LOAD(".shared", "%shared", "#0", "#1")},
        {"ld.shared.{u8,s8,u16,s16}", "r=q", load, LOAD(".shared", "%shared", "#0", "#1")},
        {"ld.local." NARROW, "q=q", load, LOAD(".local", "scratch", "#0", "#1")},
        {"ld.global.v2.{u8,s8,u16,s16,s32}", "rr=q", load_pair,
         LOAD(".global", "%global", "{#0, #1}", "#2")},
        {"ld.shared.v2.{s8,s16,u32,s32}", "qq=q", load_pair,
         LOAD(".shared", "%shared", "{#0, #1}", "#2")},
        {"st{,.global}." NARROW, "q=qq", store, STORE(".global", "%global")},
        {"st.shared." NARROW, "q=qq", store, STORE(".shared", "%shared")},
        {"st.local." NARROW, "q=qq", store, STORE(".local", "scratch")},
        {"ld.global.b128", "qq=qq", swap,
         "{ .reg .b128 x; mov.b128 x, {#3, #2}; st.global.b128 [%global], x; mov.b128 x, {#2, #2}; "
         "$ x, [%global]; mov.b128 {#0, #1}, x; }"},
    };
    check_rules(rules, COUNT_OF(rules));
}

static uint64_t combine(const struct trial *t, uint64_t old, uint64_t given)
{
    if (has(t, "min") || has(t, "max"))
        return (value_of(t->is->type, old) < value_of(t->is->type, given)) == has(t, "min") ? old
                                                                                            : given;
    if (has(t, "inc"))
        return old >= given ? 0 : old + 1;
    if (has(t, "dec"))
        return old == 0 || old > given ? given : old - 1;
    if (has(t, "cas") || has(t, "exch"))
        return has(t, "exch") ? given : old == given ? t->c : old;
    if (has(t, "add"))
        return old + given;
    return has(t, "and") ? old & given : has(t, "or") ? old | given : old ^ given;
}

/* What is left in memory, and then what was there. */
static uint64_t atomic(struct trial *t)
{
    t->second = t->a;
    return combine(t, t->a, t->b);
}

/* Lanes take turns in order, which is one of the orders that PTX allows. */
static uint64_t atomic_on_one_word(struct trial *t)
{
    uint64_t word = 0;
    for (unsigned lane = 0; lane < t->lane; lane++)
        word = combine(t, word, t->warp[lane][0]) & UINT32_MAX;
    return word;
}

#define ATOM(space, at, bits, sources)                                                    \
    "st" space ".b" bits " [" at "], #2; $ #1, [" at "], " sources "; ld" space ".b" bits \
    " #0, [" at "];"
#define RED(space, at, bits) \
    "st" space ".b" bits " [" at "], #1; $ [" at "], #2; ld" space ".b" bits " #0, [" at "];"
#define ON_32 \
    "{and.b32,or.b32,xor.b32,add.u32,add.s32,inc.u32,dec.u32,min.u32,min.s32,max.u32,max.s32}"
#define ON_64 "{and.b64,or.b64,xor.b64,add.u64,min.u64,min.s64,max.u64,max.s64}"

static void integer_atomics_follow_the_isa(void **state)
{
    (void)state;
    static const struct rule rules[] = {
        {"atom{,.global}." ON_32, "tt=tt", atomic, ATOM(".global", "%global", "32", "#3")},
        {"atom.acq_rel.gpu.global." ON_64, "tt=tt", atomic, ATOM(".global", "%global", "64", "#3")},
        {"atom.shared." ON_32, "tt=tt", atomic, ATOM(".shared", "%shared", "32", "#3")},
        {"atom.shared." ON_64, "tt=tt", atomic, ATOM(".shared", "%shared", "64", "#3")},
        {"atom.global.exch.b32", "tt=tt", atomic, ATOM(".global", "%global", "32", "#3")},
        {"atom.shared.exch.b64", "tt=tt", atomic, ATOM(".shared", "%shared", "64", "#3")},
        {"atom.global.cas.b16", "tt=ttt", atomic, ATOM(".global", "%global", "16", "#3, #4")},
        {"atom.shared.cas.b32", "tt=ttt", atomic, ATOM(".shared", "%shared", "32", "#3, #4")},
        {"atom.global.cas.b64", "tt=ttt", atomic, ATOM(".global", "%global", "64", "#3, #4")},
        {"red.global." ON_32, "t=tt", atomic, RED(".global", "%global", "32")},
        {"red.shared." ON_64, "t=tt", atomic, RED(".shared", "%shared", "64")},
        {"atom.shared.{add.u32,inc.u32,max.s32,exch.b32}", "t=t", atomic_on_one_word,
         "shfl.sync.idx.b32 %s0, %shared, 0, 31, -1; st.shared.b32 [%shared], 0;"
         "bar.warp.sync -1; $ #0, [%s0], #1; bar.warp.sync -1;"},
    };
    check_rules(rules, COUNT_OF(rules));
}

static uint64_t shuffle(struct trial *t)
{
    const int lane = (int)t->lane, b = (int)(t->b & 31), segment = (int)(t->c >> 8 & 31);
    const int limit = (lane & segment) | ((int)(t->c & 31) & ~segment);
    const int from = has(t, "up")     ? lane - b
                     : has(t, "down") ? lane + b
                     : has(t, "bfly") ? lane ^ b
                                      : (lane & segment) | (b & ~segment);
    t->second = has(t, "up") ? from >= limit : from <= limit;
    return t->warp[t->second ? from : lane][0];
}

/* With c as CUDA builds it, for segments of 1 to 32 lanes. */
static uint64_t shuffle_in_segments(struct trial *t)
{
    t->c = (32 - (1U << t->c % 6)) << 8 | (has(t, "up") ? 0 : 31);
    return shuffle(t);
}

static uint64_t lanes_with(const struct trial *t, uint64_t value)
{
    uint64_t lanes = 0;
    for (unsigned lane = 0; lane < 32; lane++)
        lanes |= t->warp[lane][0] == value ? bit(lane) : 0;
    return lanes & t->members;
}

static uint64_t vote_for(const struct trial *t, bool value)
{
    const uint64_t ayes = lanes_with(t, value);
    if (has(t, "uni"))
        return !ayes || ayes == t->members;
    return has(t, "all") ? ayes == t->members : has(t, "any") ? ayes != 0 : ayes;
}

static uint64_t vote(struct trial *t)
{
    return vote_for(t, true);
}

static uint64_t vote_against_in_whole_warp(struct trial *t)
{
    t->members = UINT32_MAX;
    return vote_for(t, false);
}

static uint64_t match(struct trial *t)
{
    t->second = lanes_with(t, t->a) == t->members;
    return has(t, "any") || t->second ? lanes_with(t, t->a) : 0;
}

static uint64_t reduce(struct trial *t)
{
    uint64_t result = t->a;
    for (unsigned lane = 0; lane < 32; lane++)
        if (lane != t->lane && t->members >> lane & 1)
            result = combine(t, result, t->warp[lane][0]);
    return result;
}

static uint64_t active_lanes(struct trial *t)
{
    t->members = UINT32_MAX;
    return t->a ? lanes_with(t, 1) : 0;
}

static uint64_t elect(struct trial *t)
{
    t->second = t->lane < 2;
    return t->lane % 2;
}

#define SEGMENTS(clamp)                                              \
    "rem.u32 %s0, #4, 6; shl.b32 %s0, 256, %s0; sub.u32 %s0, " clamp \
    ", %s0; $ #0|#1, #2, #3, %s0, -1;"

static void warp_instructions_follow_the_isa(void **state)
{
    (void)state;
    static const struct rule rules[] = {
        {"shfl.sync.{up,down,bfly,idx}.b32", "tp=tnr", shuffle, "$ #0|#1, #2, #3, #4, -1;"},
        {"shfl.sync.{up,down,bfly,idx}.b32", "t=tkk", shuffle, "$ #0, #1, #2, #3, 0xffffffff;"},
        {"shfl.sync.up.b32", "tp=tnn", shuffle_in_segments, SEGMENTS("8192")},
        {"shfl.sync.{down,bfly,idx}.b32", "tp=tnn", shuffle_in_segments, SEGMENTS("8223")},
        {"vote.sync.{all,any,uni}.pred", "p=p", vote, "$ #0, #1, %members;"},
        {"vote.sync.ballot.b32", "r=p", vote, "$ #0, #1, %members;"},
        {"vote.sync.{all,any,uni}.pred", "p=p", vote_against_in_whole_warp, "$ #0, !#1, -1;"},
        {"vote.sync.ballot.b32", "r=p", vote_against_in_whole_warp, "$ #0, !#1, -1;"},
        {"match.any.sync.{b32,b64}", "r=ff", match, "$ #0, #1, %members;"},
        {"match.all.sync.{b32,b64}", "rp=ff", match, "$ #0|#1, #2, %members;"},
        {"redux.sync.{add,min,max}.{u32,s32}", "t=t", reduce, "$ #0, #1, %members;"},
        {"redux.sync.{and,or,xor}.b32", "t=t", reduce, "$ #0, #1, %members;"},
        {"activemask.b32", "r=p", active_lanes, "{ mov.b32 #0, 0; @!#1 bra OVER; $ #0; OVER: }"},
        {"elect.sync", "rp=p", elect, "$ #0|#1, %members;"},
    };
    check_rules(rules, COUNT_OF(rules));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loads_extend_and_stores_cut),
        cmocka_unit_test(integer_atomics_follow_the_isa),
        cmocka_unit_test(warp_instructions_follow_the_isa),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
