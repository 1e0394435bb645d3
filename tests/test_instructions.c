/* Integer, bit and move instructions, against models written from the PTX ISA. */
#include "support/trials.h"

__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

#define INTEGERS "{u16,u32,u64,s16,s32,s64}"
#define LONGS "{u32,u64,s32,s64}"
#define BITS "{b16,b32,b64}"

static wide number(const struct type *type, uint64_t bits, unsigned count)
{
    return type->kind == 's' ? (wide)signed_value(bits, count) : (wide)(bits & ones(count));
}

static wide whole(const struct trial *t, uint64_t bits)
{
    return number(t->is->type, bits, t->is->type->bits);
}

static uint64_t saturate(const struct type *type, wide value)
{
    const wide most = ones(type->bits - (type->kind == 's'));
    const wide least = type->kind == 's' ? -most - 1 : 0;
    return (uint64_t)(value < least ? least : value > most ? most : value);
}

static uint64_t finish(const struct trial *t, wide value)
{
    if (has(t, "relu") && value < 0)
        return 0;
    return has(t, "sat") ? saturate(t->is->type, value) : (uint64_t)value;
}

static uint64_t arithmetic(struct trial *t)
{
    const wide a = whole(t, t->a), b = whole(t, t->b);
    if (has(t, "div") || has(t, "rem")) {
        t->unspecified = b == 0;
        return b == 0 ? 0 : (uint64_t)(has(t, "div") ? a / b : a % b);
    }
    if (has(t, "min") || has(t, "max"))
        return finish(t, (a < b) == has(t, "min") ? a : b);
    if (has(t, "abs") || has(t, "neg"))
        return (uint64_t)(a < 0 || has(t, "neg") ? -a : a);
    if (has(t, "sad"))
        return t->c + (uint64_t)(a < b ? b - a : a - b);
    return finish(t, has(t, "add") ? a + b : a - b);
}

static uint64_t product_part(const struct trial *t)
{
    const bool is_short = has(t, "mul24") || has(t, "mad24");
    const unsigned bits = is_short ? 24 : t->is->type->bits;
    const unsigned_wide product = (unsigned_wide)number(t->is->type, t->a, bits) *
                                  (unsigned_wide)number(t->is->type, t->b, bits);
    return (uint64_t)(product >> (has(t, "hi") ? is_short ? 16 : bits : 0));
}

static uint64_t multiply(struct trial *t)
{
    return has(t, "sat") ? finish(t, whole(t, product_part(t)) + whole(t, t->c))
                         : product_part(t) + t->c;
}

/* The last source is the carry before, and the second result is the carry after. */
static uint64_t carry(struct trial *t)
{
    const bool multiplies = has(t, "mad") || has(t, "madc");
    const bool before = multiplies ? t->d : t->c;
    const wide in = before && (has(t, "addc") || has(t, "subc") || has(t, "madc"));
    const uint64_t mask = ones(t->is->type->bits);
    wide sum = multiplies ? (wide)(product_part(t) & mask) + t->c + in : (wide)t->a + t->b + in;
    if (has(t, "sub") || has(t, "subc"))
        sum = (wide)t->a - t->b - in;
    t->second = has(t, "cc") ? sum < 0 || sum > mask : before;
    return (uint64_t)sum;
}

/* The flag that a subtraction leaves or takes is the opposite of a borrow. */
static uint64_t mixed_carry(struct trial *t)
{
    if (has(t, "sub"))
        return t->a >= t->b;
    return t->a + t->b > UINT32_MAX ? 0 : UINT32_MAX;
}

static uint64_t dot(struct trial *t)
{
    const unsigned count = has(t, "dp4a") ? 4 : 2, bits = 32 / count;
    wide sum = t->c;
    for (unsigned i = 0; i < count; i++)
        sum += number(t->is->type, t->a >> i * bits, bits) *
               number(t->is->last, t->b >> 8 * (i + 2 * has(t, "hi")), 8);
    return (uint64_t)sum;
}

/* The first type is the result's and a's, and the last is b's. */
static uint64_t packed_differences(struct trial *t)
{
    const unsigned bits = has(t, "vabsdiff4") ? 8 : 16;
    const wide most = ones(bits - (t->is->type->kind == 's'));
    uint64_t sum = t->c, packed = 0;
    for (unsigned shift = 0; shift < 32; shift += bits) {
        const wide a = number(t->is->type, t->a >> shift, bits),
                   b = number(t->is->last, t->b >> shift, bits), size = a < b ? b - a : a - b;
        sum += (uint64_t)size;
        packed |= ((uint64_t)(has(t, "sat") && size > most ? most : size) & ones(bits)) << shift;
    }
    return has(t, "add") ? sum : packed;
}

#define CARRY(set, test, flag, sources) \
    "selp.u32 %s0, 1, 0, " flag "; " set "; $ #0, " sources "; " test
#define ADDS(flag, sources) CARRY("add.cc.u32 %s0, %s0, -1", "addc.u32 #1, 0, 0;", flag, sources)
#define SUBTRACTS(flag, sources) \
    CARRY("sub.cc.u32 %s0, 0, %s0", "subc.u32 %s0, 0, 0; neg.s32 #1, %s0;", flag, sources)

static void integer_arithmetic_follows_the_isa(void **state)
{
    (void)state;
    static const struct rule rules[] = {
        {"{add,sub,div,rem,min,max}." INTEGERS, "t=tt", arithmetic, NULL},
        {"{add,sub}.sat.s32", "t=tt", arithmetic, NULL},
        {"{add,min,max}.{u16x2,s16x2}", "t=tt", arithmetic, NULL},
        {"{min,max}.relu.{s16x2,s32}", "t=tt", arithmetic, NULL},
        {"{abs,neg}.{s16,s32,s64}", "t=t", arithmetic, NULL},
        {"sad." INTEGERS, "t=ttt", arithmetic, NULL},
        {"mul.{lo,hi}." INTEGERS, "t=tt", multiply, NULL},
        {"mad.{lo,hi}." INTEGERS, "t=ttt", multiply, NULL},
        {"mul.wide.{u16,u32,s16,s32}", "w=tt", multiply, NULL},
        {"mad.wide.{u16,u32,s16,s32}", "w=ttw", multiply, NULL},
        {"mul24.{lo,hi}.{u32,s32}", "t=tt", multiply, NULL},
        {"mad24.{lo,hi}.{u32,s32}", "t=ttt", multiply, NULL},
        {"{mad,mad24}.hi.sat.s32", "t=ttt", multiply, NULL},
        {"{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}", "r=rrr", dot, NULL},
        {"vabsdiff{2,4}.{u32.u32,s32.s32}.{u32,s32}{,.sat,.add}", "r=rrr", packed_differences,
         NULL},
        {"{add.cc,addc,addc.cc}." LONGS, "tr=ttp", carry, ADDS("#4", "#2, #3")},
        {"{sub.cc,subc,subc.cc}." LONGS, "tr=ttp", carry, SUBTRACTS("#4", "#2, #3")},
        {"{mad,madc}.{lo,hi}.cc." LONGS, "tr=tttp", carry, ADDS("#5", "#2, #3, #4")},
        {"sub.cc.u32", "t=tt", mixed_carry, "$ %s0, #1, #2; addc.u32 #0, 0, 0;"},
        {"add.cc.u32", "t=tt", mixed_carry, "$ %s0, #1, #2; subc.u32 #0, 0, 0;"},
        {"madc.{lo,hi}." LONGS, "tr=tttp", carry, ADDS("#5", "#2, #3, #4")},
    };
    check_rules(rules, COUNT_OF(rules));
}

static uint64_t logic(struct trial *t)
{
    if (has(t, "not") || has(t, "cnot"))
        return has(t, "not") ? ~t->a : !t->a;
    return has(t, "and") ? t->a & t->b : has(t, "or") ? t->a | t->b : t->a ^ t->b;
}

static uint64_t look_up(struct trial *t)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < 32; i++)
        result |= (t->d >> ((t->a >> i & 1) * 4 + (t->b >> i & 1) * 2 + (t->c >> i & 1)) & 1) << i;
    t->second = has(t, "and") ? result && t->lane % 2 == 0 : result || t->lane % 2 == 0;
    return result;
}

static unsigned count_of(const struct trial *t, uint64_t count)
{
    return (unsigned)(has(t, "wrap") ? count % 32 : min_u64(count, t->is->type->bits));
}

static uint64_t shift(struct trial *t)
{
    if (has(t, "shf"))
        return (t->b << 32 | t->a) >> (has(t, "l") ? 32 - count_of(t, t->c) : count_of(t, t->c));
    return has(t, "shl") ? (uint64_t)((unsigned_wide)t->a << count_of(t, t->b))
                         : (uint64_t)(whole(t, t->a) >> count_of(t, t->b));
}

static uint64_t scan(struct trial *t)
{
    const unsigned bits = t->is->type->bits;
    const uint64_t value = whole(t, t->a) < 0 ? ~t->a : t->a;
    uint64_t count = 0, length = 0, reversed = 0;
    for (unsigned i = 0; i < bits; i++) {
        count += value >> i & 1;
        length = value >> i & 1 ? i + 1 : length;
        reversed = reversed << 1 | (value >> i & 1);
    }
    if (has(t, "bfind"))
        return length && has(t, "shiftamt") ? bits - length : length - 1;
    return has(t, "popc") ? count : has(t, "clz") ? bits - length : reversed;
}

static uint64_t find_nth(struct trial *t)
{
    const int64_t offset = signed_value(t->c, 32) - 16, base = (int64_t)t->b % 32;
    if (offset == 0)
        return t->a >> base & 1 ? (uint64_t)base : UINT32_MAX;
    t->unspecified = offset < INT32_MIN;
    int64_t left = offset < 0 ? -offset : offset;
    for (int64_t at = base; at >= 0 && at < 32; at += offset < 0 ? -1 : 1)
        if (t->a >> at & 1 && --left == 0)
            return (uint64_t)at;
    return UINT32_MAX;
}

/* Past the ISA's limit of 255, this is what ptxas's code does. */
static uint64_t field_count(const struct trial *t, uint64_t count)
{
    return t->is->type->bits == 64 ? count : count % 256;
}

static uint64_t extract(struct trial *t)
{
    const uint64_t top = t->is->type->bits - 1, start = field_count(t, t->b),
                   length = field_count(t, t->c);
    const uint64_t sign =
        t->is->type->kind == 's' && length && t->a >> min_u64(start + length - 1, top) & 1;
    uint64_t result = 0;
    for (uint64_t i = 0; i <= top; i++)
        result |= (i < length && start + i <= top ? t->a >> (start + i) & 1 : sign) << i;
    return result;
}

static uint64_t insert(struct trial *t)
{
    const uint64_t start = field_count(t, t->c), length = field_count(t, t->d);
    uint64_t result = t->b;
    for (uint64_t i = 0; i < length && start + i < t->is->type->bits; i++)
        result ^= ((result >> (start + i) ^ t->a >> i) & 1) << (start + i);
    return result;
}

static uint64_t mask_or_extend(struct trial *t)
{
    const unsigned length = count_of(t, t->b);
    if (has(t, "bmsk"))
        return ones(length) << count_of(t, t->a);
    return length ? (uint64_t)number(t->is->type, t->a, length) : 0;
}

static uint64_t permute(struct trial *t)
{
    static const struct {
        const char *mode;
        uint64_t selectors[4];
    } modes[] = {
        {"f4e", {0x3210, 0x4321, 0x5432, 0x6543}}, {"b4e", {0x5670, 0x6701, 0x7012, 0x0123}},
        {"rc8", {0x0000, 0x1111, 0x2222, 0x3333}}, {"ecl", {0x3210, 0x3211, 0x3222, 0x3333}},
        {"ecr", {0x0000, 0x1110, 0x2210, 0x3210}}, {"rc16", {0x1010, 0x3232, 0x1010, 0x3232}}};
    uint64_t selector = t->c, result = 0;
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        selector = has(t, modes[i].mode) ? modes[i].selectors[t->c % 4] : selector;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        const uint64_t byte = (t->b << 32 | t->a) >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static void bit_instructions_follow_the_isa(void **state)
{
    (void)state;
    static const struct rule rules[] = {
        {"{and,or,xor}.{pred,b16,b32,b64}", "t=tt", logic, NULL},
        {"not.{pred,b16,b32,b64}", "t=t", logic, NULL},
        {"cnot." BITS, "t=t", logic, NULL},
        {"lop3.b32", "t=tttk", look_up, NULL},
        {"lop3.{and,or}.b32", "tp=tttk", look_up, "$ #0|#1, #2, #3, #4, #5, %skips;"},
        {"{shl,shr}." BITS, "t=tn", shift, NULL},
        {"shr." INTEGERS, "t=tn", shift, NULL},
        {"shf.{l,r}.{clamp,wrap}.b32", "t=ttn", shift, NULL},
        {"{popc,clz}.{b32,b64}", "r=t", scan, NULL},
        {"brev.{b32,b64}", "t=t", scan, NULL},
        {"bfind{,.shiftamt}." LONGS, "r=t", scan, NULL},
        {"fns.b32", "t=tnn", find_nth,
         "and.b32 %s0, #2, 31; sub.s32 %s1, #3, 16; $ #0, #1, %s0, %s1;"},
        {"bfe." LONGS, "t=tnn", extract, NULL},
        {"bfi.{b32,b64}", "t=ttnn", insert, NULL},
        {"bmsk.{clamp,wrap}.b32", "t=nn", mask_or_extend, NULL},
        {"szext.{clamp,wrap}.{u32,s32}", "t=tn", mask_or_extend, NULL},
        {"prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "t=ttt", permute, NULL},
    };
    check_rules(rules, COUNT_OF(rules));
}

static uint64_t first_source(struct trial *t)
{
    return t->a;
}

static uint64_t choose(struct trial *t)
{
    if (has(t, "selp"))
        return t->c ? t->a : t->b;
    const real test = value_of(t->is->last, t->c);
    return test >= 0 || (has(t, "ftz") && test > -0x1p-126) ? t->a : t->b;
}

static uint64_t pack(struct trial *t)
{
    return t->a | t->b << t->is->type->bits / 2;
}

static uint64_t pack_four(struct trial *t)
{
    return t->a | t->b << 16 | t->c << 32 | t->d << 48;
}

static uint64_t unpack(struct trial *t)
{
    t->second = t->a >> t->is->type->bits / 2;
    return t->a;
}

static uint64_t unpack_odd_quarters(struct trial *t)
{
    t->second = t->a >> 48;
    return t->a >> 16;
}

static uint64_t reverse_bytes(struct trial *t)
{
    return (t->a << 24) | (t->a << 8 & 0xff0000) | (t->a >> 8 & 0xff00) | t->a >> 24;
}

static uint64_t swap(struct trial *t)
{
    t->second = t->a;
    return t->b;
}

static uint64_t convert(struct trial *t)
{
    return (uint64_t)whole(t, finish(t, number(t->is->last, t->a, t->is->last->bits)));
}

static uint64_t convert_and_pack(struct trial *t)
{
    const unsigned bits = t->is->type->bits;
    const uint64_t a = saturate(t->is->type, signed_value(t->a, 32)) & ones(bits);
    const uint64_t b = saturate(t->is->type, signed_value(t->b, 32)) & ones(bits);
    return (t->c << bits | a) << bits | b;
}

#define ALL_INTEGERS "{u8,u16,u32,u64,s8,s16,s32,s64}"
#define MOVABLE "{b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}"

static void moves_and_integer_conversions_follow_the_isa(void **state)
{
    (void)state;
    static const struct rule rules[] = {
        {"mov." MOVABLE, "t=t", first_source, NULL},
        {"mov.pred", "t=t", first_source, NULL},
        {"selp." MOVABLE, "t=ttp", choose, NULL},
        {"slct." MOVABLE ".{s32,f32}", "t=ttu", choose, NULL},
        {"slct.ftz.{b16,f32,s64}.f32", "t=ttu", choose, NULL},
        {"mov.b32", "t=hh", pack, "$ #0, {#1, #2};"},
        {"mov.b64", "t=rr", pack, "$ #0, {#1, #2};"},
        {"mov.b64", "t=hhhh", pack_four, "$ #0, {#1, #2, #3, #4};"},
        {"mov.b32", "hh=t", unpack, "$ {#0, #1}, #2;"},
        {"mov.b64", "rr=t", unpack, "$ {#0, #1}, #2;"},
        {"mov.b64", "hh=t", unpack_odd_quarters, "$ {_, #0, _, #1}, #2;"},
        {"mov.b32", "t=t", reverse_bytes,
         "{ .reg .b8 a, b, c, d; $ {a, b, c, d}, #1; $ #0, {d, c, b, a}; }"},
        {"mov.b128", "qq=qq", swap, "{ .reg .b128 x, y; $ x, {#2, #3}; $ y, x; $ {#1, #0}, y; }"},
        {"mov.v2.b32", "rr=rr", swap,
         "{ .reg .v2 .b32 v; $ v, {#2, #3}; mov.b32 #1, v.x; mov.b32 #0, v.y; }"},
        {"cvt." ALL_INTEGERS "." ALL_INTEGERS, "t=u", convert, NULL},
        {"cvt.{u8,s8,u16,s16,s32}.{s8,u32,s64}", "q=q", convert,
         "{ .reg .b64 x; mov.b64 x, #1; $ #0, x; }"},
        {"cvt.sat.{u8,u16,u32,u64}.{s8,s16,s32,s64}", "t=u", convert, NULL},
        {"cvt.sat.{u8,s8}.{u16,u32,u64}", "t=u", convert, NULL},
        {"cvt.sat.{s8.u8,s8.s16,s8.s32,s16.u16,s16.s32,u16.u32,s32.u32}", "t=u", convert, NULL},
        {"cvt.sat.{s16.s64,s32.s64,s32.u64,u32.u64,s64.u64}", "t=u", convert, NULL},
        {"cvt.pack.sat.{u16,s16}.s32", "r=uu", convert_and_pack, NULL},
        {"cvt.pack.sat.{u8,s8,u4,s4,u2,s2}.s32.b32", "r=rrr", convert_and_pack, NULL},
    };
    check_rules(rules, COUNT_OF(rules));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_arithmetic_follows_the_isa),
        cmocka_unit_test(bit_instructions_follow_the_isa),
        cmocka_unit_test(moves_and_integer_conversions_follow_the_isa),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
