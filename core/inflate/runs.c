#include <string.h>

#include "inflate.h"

typedef uint16_t symbols_8 __attribute__((vector_size(16)));
typedef uint16_t symbols_16 __attribute__((vector_size(32)));
typedef uint8_t bytes_16 __attribute__((vector_size(16)));

int inflate_pack(uint8_t *out, const uint16_t *symbols, size_t count, uint8_t first, uint8_t aliases) {
  /* With `first` taken from its low byte, a symbol is below `aliases` only if it is a clashing byte. */
  const symbols_8 shift = (symbols_8){0} + first, limit = (symbols_8){0} + aliases;
  symbols_8 clashes = {0};
  size_t i = 0;
  for (; i + 16 <= count; i += 16) {
    symbols_8 halves[2];
    symbols_16 all;
    memcpy(halves, symbols + i, sizeof halves), memcpy(&all, symbols + i, sizeof all);
    clashes |= (symbols_8)((symbols_8)((bytes_16)halves[0] - (bytes_16)shift) < limit);
    clashes |= (symbols_8)((symbols_8)((bytes_16)halves[1] - (bytes_16)shift) < limit);
    bytes_16 packed = __builtin_convertvector(all, bytes_16);
    memcpy(out + i, &packed, sizeof packed);
  }
  int clash = 0;
  for (int lane = 0; lane < 8; lane++) clash |= clashes[lane];
  for (; i < count; i++) {
    out[i] = symbols[i];
    clash |= symbols[i] < 256 && (uint8_t)(symbols[i] - first) < aliases;
  }
  return !clash;
}

#ifdef __x86_64__
#include <immintrin.h>

/* A shuffle looks up 16 aliases at a time, and gives 0 for any other byte. */
__attribute__((target("avx2")))
static size_t unpack_avx2(uint8_t *out, const uint8_t *packed, size_t count, const uint8_t *table,
                          uint8_t first, uint8_t aliases) {
  uint8_t changes[256];
  for (unsigned i = 0; i < 256; i++) changes[i] = table[(uint8_t)(first + i)] ^ (first + i);
  const __m256i to_top_bit = _mm256_set1_epi8(0x70), sixteen = _mm256_set1_epi8(16);
  size_t i = 0;
  for (; i + 64 <= count; i += 64) {
    __m256i low = _mm256_loadu_si256((const void *)(packed + i));
    __m256i high = _mm256_loadu_si256((const void *)(packed + i + 32));
    __m256i low_index = _mm256_sub_epi8(low, _mm256_set1_epi8(first));
    __m256i high_index = _mm256_sub_epi8(high, _mm256_set1_epi8(first));
    __builtin_prefetch(packed + i + 2048);
    for (unsigned at = 0; at < aliases; at += 16) {
      __m256i some = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(changes + at)));
      low ^= _mm256_shuffle_epi8(some, _mm256_adds_epu8(low_index, to_top_bit));
      high ^= _mm256_shuffle_epi8(some, _mm256_adds_epu8(high_index, to_top_bit));
      low_index = _mm256_sub_epi8(low_index, sixteen), high_index = _mm256_sub_epi8(high_index, sixteen);
    }
    _mm256_storeu_si256((void *)(out + i), low), _mm256_storeu_si256((void *)(out + i + 32), high);
  }
  return i;
}
#endif

void inflate_unpack(uint8_t *out, const uint8_t *packed, size_t count, const uint8_t *table,
                    uint8_t first, uint8_t aliases) {
  size_t i = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) i = unpack_avx2(out, packed, count, table, first, aliases);
#endif
  for (; i < count; i++) out[i] = table[packed[i]];
}

void inflate_resolve(uint8_t *out, const uint16_t *symbols, size_t count, const uint8_t *table) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) { /* a word at a time, as loads and stores are what limits this */
    uint64_t four;
    memcpy(&four, symbols + i, sizeof four);
    uint32_t text = table[(uint16_t)four] | table[(uint32_t)four >> 16] << 8 |
                    table[(uint16_t)(four >> 32)] << 16 | (uint32_t)table[four >> 48] << 24;
    __builtin_prefetch(symbols + i + 512);
    memcpy(out + i, &text, sizeof text);
  }
  for (; i < count; i++) out[i] = table[symbols[i]];
}
