#include "inflate.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the input is loaded as little-endian words"
#endif

/* A table entry holds, from the lowest bit up: how many bits it uses up, extra bits included (8);
 * how many of those are the code (4); flags (4); and a literal, a base or a subtable's start (16).
 * In an entry that leads to a subtable, the second field is that table's width. */
enum { LITERAL = 1 << 12, END = 1 << 13, SUBTABLE = 1 << 14, UNUSED = 1 << 15 };
enum { RARE = END | SUBTABLE | UNUSED };

#define INLINE static inline __attribute__((always_inline))
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

INLINE uint64_t low(uint64_t bits, unsigned count) { return bits & ((UINT64_C(1) << count) - 1); }

/* At least 57 bits from a position on. */
INLINE uint64_t peek(const uint8_t *in, size_t bit) {
  uint64_t word;
  memcpy(&word, in + bit / 8, sizeof word);
  return word >> bit % 8;
}

static uint32_t literal_entry(unsigned symbol) {
  if (symbol < 256) return symbol << 16 | LITERAL;
  if (symbol == 256) return END;
  if (symbol > 285) return UNUSED;
  if (symbol == 285) return 258 << 16;
  unsigned n = symbol - 257, extra = n < 8 ? 0 : n / 4 - 1;
  return (3 + (n < 8 ? n : (4 + n % 4) << extra)) << 16 | extra;
}

static uint32_t distance_entry(unsigned n) {
  if (n > 29) return UNUSED;
  unsigned extra = n < 4 ? 0 : n / 2 - 1;
  return (1 + (n < 4 ? n : (2 + n % 2) << extra)) << 16 | extra;
}

static uint32_t plain_entry(unsigned symbol) { return symbol << 16; }

static unsigned reversed(unsigned code, unsigned length) {
  code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
  code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
  code = (code & 0x0f0f) << 4 | (code >> 4 & 0x0f0f);
  return ((code & 0xff) << 8 | code >> 8) >> (16 - length);
}

/* Fills a table from the lengths of a canonical code, or returns 0 if there is no such code. As in
 * zlib, the only incomplete codes allowed are none at all, and a single one of one bit. */
INLINE int build(uint32_t *table, unsigned width, const uint8_t *lengths, unsigned symbols,
                 uint32_t (*entry_of)(unsigned)) {
  unsigned counts[LONGEST_CODE + 1] = {0}, next[LONGEST_CODE + 1], longest = 0, code = 0;
  for (unsigned i = 0; i < symbols; i++) counts[lengths[i]]++;
  for (unsigned length = 1; length <= LONGEST_CODE; length++) {
    next[length] = code *= 2;
    code += counts[length];
    if (counts[length]) longest = length;
  }
  if (code != 1u << LONGEST_CODE && (longest > 1 || counts[1] > 1)) return 0;
  if (longest <= 1 || longest > width) {
    for (unsigned i = 0; i < 1u << width; i++) table[i] = UNUSED;
  }

  unsigned used = 1u << width, rest = longest > width ? longest - width : 0;
  for (unsigned symbol = 0; symbol < symbols; symbol++) {
    unsigned length = lengths[symbol], size = 1u << width;
    if (length == 0) continue;
    unsigned index = reversed(next[length]++, length);
    uint32_t *part = table;
    if (length > width) {
      uint32_t *link = &table[low(index, width)];
      if (!(*link & SUBTABLE)) {
        *link = used << 16 | SUBTABLE | rest << 8 | width;
        used += 1u << rest;
      }
      part += *link >> 16;
      index >>= width, length -= width, size = 1u << rest;
    }
    uint32_t entry = entry_of(symbol) + (length << 8) + length;
    for (; index < size; index += 1u << length) part[index] = entry;
  }
  return 1;
}

static int build_both(inflater *z, const uint8_t *lengths, unsigned literals, unsigned distances) {
  return lengths[256] && build(z->literals, LITERAL_BITS, lengths, literals, literal_entry) &&
         build(z->distances, DISTANCE_BITS, lengths + literals, distances, distance_entry);
}

static int use_fixed_codes(inflater *z) {
  uint8_t lengths[LITERAL_CODES + DISTANCE_CODES];
  memset(lengths, 8, LITERAL_CODES);
  memset(lengths + 144, 9, 256 - 144);
  memset(lengths + 256, 7, 280 - 256);
  memset(lengths + LITERAL_CODES, 5, DISTANCE_CODES);
  return build_both(z, lengths, LITERAL_CODES, DISTANCE_CODES);
}

/* RFC 1951, 3.2.7 */
static int read_codes(inflater *z, const uint8_t *in) {
  static const uint8_t order[19] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
  uint64_t bits = peek(in, z->bit);
  unsigned literals = 257 + low(bits, 5), distances = 1 + low(bits >> 5, 5);
  unsigned given = 4 + low(bits >> 10, 4);
  uint8_t of_lengths[19] = {0}, lengths[LITERAL_CODES + DISTANCE_CODES + 138];
  bits = peek(in, z->bit += 14);
  for (unsigned i = 0; i < given; i++) of_lengths[order[i]] = low(bits >> 3 * i, 3);
  z->bit += 3 * given;
  uint32_t table[1 << 7];
  if (literals > 286 || distances > 30 || !build(table, 7, of_lengths, 19, plain_entry)) return 0;

  unsigned count = 0;
  while (count < literals + distances) {
    bits = peek(in, z->bit);
    uint32_t entry = table[low(bits, 7)];
    unsigned symbol = entry >> 16, used = entry & 0xff;
    if (entry & UNUSED || (symbol == 16 && count == 0)) return 0;
    z->bit += used;
    if (symbol < 16) {
      lengths[count++] = symbol;
      continue;
    }
    unsigned extra = symbol == 18 ? 7 : symbol - 14;
    unsigned repeats = (symbol == 18 ? 11 : 3) + low(bits >> used, extra);
    memset(lengths + count, symbol == 16 ? lengths[count - 1] : 0, repeats);
    count += repeats, z->bit += extra;
  }
  return count == literals + distances && build_both(z, lengths, literals, distances);
}

static int begin_block(inflater *z, const uint8_t *in) {
  uint64_t bits = peek(in, z->bit);
  z->is_last = bits & 1, z->bit += 3;
  switch (low(bits >> 1, 2)) {
  case 0:
    z->bit = (z->bit + 7) / 8 * 8;
    bits = peek(in, z->bit);
    z->stored_left = low(bits, 16), z->bit += 32;
    return z->stored_left == low(~bits >> 16, 16) ? IN_STORED : INVALID;
  case 1:
    return use_fixed_codes(z) ? IN_CODED : INVALID;
  case 2:
    return read_codes(z, in) ? IN_CODED : INVALID;
  }
  return INVALID;
}

/* Bits in a register. Those above `count` are the input's next too, so loading them again is harmless. */
typedef struct {
  uint64_t bits;
  unsigned count;
  const uint8_t *next;
} reader;

/* Leaves at least 56 bits: enough for a match, or for three literals and the next look-up. */
INLINE void refill(reader *r) {
  r->bits |= peek(r->next, 0) << r->count;
  r->next += (63 - r->count) / 8;
  r->count |= 56;
}

/* Uses up an entry's bits, and gives its value plus its extra bits. */
INLINE unsigned take(reader *r, uint32_t entry) {
  unsigned used = entry & 63, extra = low(r->bits, used) >> (entry >> 8 & 15);
  r->bits >>= used, r->count -= used;
  return (entry >> 16) + extra;
}

INLINE uint32_t follow(reader *r, const uint32_t *table, uint32_t link) {
  take(r, link);
  return table[(link >> 16) + low(r->bits, link >> 8 & 15)];
}

INLINE uint8_t *put(uint8_t *out, uint16_t value, size_t width) {
  memcpy(out, &value, width);
  return out + width;
}

/* Copies a match, and perhaps up to 31 bytes more. */
INLINE void repeat(uint8_t *out, size_t distance, size_t length) {
  const uint8_t *from = out - distance, *end = out + length;
  if (UNLIKELY(distance < 16)) {
    /* A pattern can be taken from any multiple of its length back, once that much is there. */
    for (uint8_t piece[16]; (size_t)(out - from) < 16; out += out - from) {
      memcpy(piece, from, 16), memcpy(out, piece, 16);
      if (out + (out - from) >= end) return;
    }
  }
  do {
    memcpy(out, from, 16), memcpy(out + 16, from + 16, 16);
    out += 32, from += 32;
  } while (UNLIKELY(out < end));
}

/* The output is of symbols `width` bytes wide, which each caller makes a constant. */
INLINE uint8_t *decode_codes(inflater *z, const uint8_t *in, const uint8_t *in_limit,
                             const uint8_t *start, uint8_t *out, const uint8_t *limit, size_t width) {
  const uint32_t *literals = z->literals, *distances = z->distances;
  reader r = {0, 0, in + z->bit / 8};
  refill(&r);
  take(&r, z->bit % 8);
  in_limit += 8; /* which the register may be ahead */
  uint32_t entry = literals[low(r.bits, LITERAL_BITS)];
  do {
    refill(&r);
    if (entry & LITERAL) {
      for (int i = 0; i < 3 && entry & LITERAL; i++) {
        out = put(out, entry >> 16, width);
        take(&r, entry);
        entry = literals[low(r.bits, LITERAL_BITS)];
      }
      if (entry & LITERAL) continue;
      refill(&r);
    }
    if (UNLIKELY(entry & RARE)) {
      if (entry & SUBTABLE) entry = follow(&r, literals, entry);
      if (entry & (END | UNUSED)) {
        take(&r, entry);
        z->place = entry & UNUSED ? INVALID : z->is_last ? AT_END : AT_BLOCK;
        break;
      }
      if (entry & LITERAL) {
        out = put(out, take(&r, entry), width);
        entry = literals[low(r.bits, LITERAL_BITS)];
        continue;
      }
    }
    size_t length = width * take(&r, entry);
    entry = distances[low(r.bits, DISTANCE_BITS)];
    if (UNLIKELY(entry & SUBTABLE)) entry = follow(&r, distances, entry);
    size_t distance = width * take(&r, entry);
    if (UNLIKELY(entry & UNUSED || distance > (size_t)(out - start))) {
      z->place = INVALID;
      break;
    }
    /* A refill loads 64 bits, whatever it counts, so 16 are left. The look-up overlaps the copy. */
    entry = literals[low(r.bits, LITERAL_BITS)];
    repeat(out, distance, length);
    out += length;
  } while (out < limit && r.next < in_limit);
  z->bit = 8 * (size_t)(r.next - in) - r.count;
  return out;
}

INLINE size_t decode(inflater *z, const uint8_t *in, size_t in_limit, uint8_t *out, size_t at,
                     size_t limit, size_t width) {
  if (z->place == AT_BLOCK) z->place = begin_block(z, in);
  if (z->bit / 8 >= in_limit) return at;
  if (z->place == IN_CODED) {
    uint8_t *end = decode_codes(z, in, in + in_limit, out, out + width * at, out + width * limit, width);
    return (end - out) / width;
  }
  if (z->place == IN_STORED) {
    size_t count = z->stored_left, first = z->bit / 8;
    if (count > limit - at) count = limit - at;
    if (count > in_limit - first) count = in_limit - first;
    if (width == 1) memcpy(out + at, in + first, count);
    for (size_t i = 0; width > 1 && i < count; i++) put(out + width * (at + i), in[first + i], width);
    at += count, z->bit += 8 * count;
    if ((z->stored_left -= count) == 0) z->place = z->is_last ? AT_END : AT_BLOCK;
  }
  return at;
}

/* Shifts and masks by a variable count are single instructions with BMI2. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define TUNED __attribute__((target_clones("bmi2", "default")))
#else
#define TUNED
#endif

TUNED static size_t decode_8(inflater *z, const uint8_t *in, size_t in_limit, uint8_t *out, size_t at, size_t limit) {
  return decode(z, in, in_limit, out, at, limit, 1);
}

TUNED static size_t decode_16(inflater *z, const uint8_t *in, size_t in_limit, uint8_t *out, size_t at, size_t limit) {
  return decode(z, in, in_limit, out, at, limit, 2);
}

size_t inflate_8(inflater *z, const uint8_t *in, size_t in_limit, uint8_t *out, size_t at, size_t limit) {
  return decode_8(z, in, in_limit, out, at, limit);
}

size_t inflate_16(inflater *z, const uint8_t *in, size_t in_limit, uint16_t *out, size_t at, size_t limit) {
  return decode_16(z, in, in_limit, (uint8_t *)out, at, limit);
}

void inflate_find(inflater *z, const uint8_t *in, size_t in_limit) {
  size_t bit = z->bit;
  for (; bit / 8 < in_limit; bit++) {
    uint64_t bits = peek(in, bit);
    if (low(bits >> 1, 2) != 2) continue;
    /* Nearly all other places fail this test that the first code is complete. */
    uint64_t lengths = low(peek(in, bit + 17), 3 * (4 + low(bits >> 13, 4)));
    unsigned space = 0;
    for (int i = 0; i < 19; i++) space += 128 >> low(lengths >> 3 * i, 3) & 127;
    if (space != 128) continue;
    z->bit = bit + 3;
    if (read_codes(z, in)) break;
  }
  z->bit = bit;
}
