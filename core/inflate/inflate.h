/* The inner loops of a DEFLATE decoder (RFC 1951).
 *
 * They check the ends of their buffers once for each few symbols, so both buffers must have slack:
 * INPUT_SLACK readable bytes from the input's limit on, and OUTPUT_SLACK symbols from the output's. */
#include <stddef.h>
#include <stdint.h>

enum {
  INPUT_SLACK = 1024, /* more than the longest block header */
  OUTPUT_SLACK = 320, /* more than the longest match, and a word moved past it */

  LITERAL_BITS = 11,
  DISTANCE_BITS = 8,
  LITERAL_CODES = 288,
  DISTANCE_CODES = 32,
  LONGEST_CODE = 15,
};

/* Where a decoder is. */
enum { AT_BLOCK, IN_STORED, IN_CODED, AT_END, INVALID };

typedef struct {
  size_t bit; /* the position in the input */
  int place;
  int is_last; /* the current block ends the stream */
  size_t stored_left;
  /* A table for the first bits of a code, followed by tables for the rest of longer ones. */
  uint32_t literals[(1 << LITERAL_BITS) + (LITERAL_CODES << (LONGEST_CODE - LITERAL_BITS))];
  uint32_t distances[(1 << DISTANCE_BITS) + (DISTANCE_CODES << (LONGEST_CODE - DISTANCE_BITS))];
} inflater;

/* Decode to out[at...] until the block ends or a limit is passed, and return the new at.
 * Matches may reach back to out[0]. The 16-bit form gives the same values in wider symbols. */
size_t inflate_8(inflater *z, const uint8_t *in, size_t in_limit, uint8_t *out, size_t at, size_t limit);
size_t inflate_16(inflater *z, const uint8_t *in, size_t in_limit, uint16_t *out, size_t at, size_t limit);

/* Advance z->bit to the first valid header of a block with its own codes, or to in_limit. */
void inflate_find(inflater *z, const uint8_t *in, size_t in_limit);

/* out[i] = table[symbols[i]] */
void inflate_resolve(uint8_t *out, const uint16_t *symbols, size_t count, const uint8_t *table);

/* Store the low byte of each symbol. Returns 0 if one is a byte among the aliases, which are so many
 * values from `first` on, modulo 256. */
int inflate_pack(uint8_t *out, const uint16_t *symbols, size_t count, uint8_t first, uint8_t aliases);

/* out[i] = table[packed[i]], for a table that changes only the aliases. */
void inflate_unpack(uint8_t *out, const uint8_t *packed, size_t count, const uint8_t *table,
                    uint8_t first, uint8_t aliases);
