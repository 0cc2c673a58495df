#include "rankwise.h"

/* ---- Tables (docs/tables.md has the rules) ---- */

/* COLLECTIVE. Reads delimited text. The defaults are those of read_table.
 * Options: files (paths or globs), header, sep, quote, dec, thousands,
 *   comment_char, na_strings, skip, nrows, fill, flush, strip_white,
 *   blank_lines_skip, skip_empty_rows, allow_escapes, file_encoding, col_names,
 *   check_names, col_classes (a list), col_classes_by_name, columns, read_method,
 *   balance_method; and, which may differ between ranks: rows ([start, stop]),
 *   threads, kernel. request->progress is given bytes of the whole job.
 * Result: offset, global_rows, files, warnings, kernel, bytes_read; and this
 *   rank's rows as one or more batches. */
int rw_table_read(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: kernel, as for rw_table_read ("" for the fastest).
 * Result: the scanner that a read would use: "avx2", "neon" or "portable". */
int rw_table_kernel(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Spreads the rows of all ranks' batches evenly, in their order.
 * Every rank passes at least one batch, perhaps empty, and all have one schema.
 * Options: method ("block", "block0" or "block.cyclic").
 * Result: offset, global_rows; and this rank's batches, none if it has no rows. */
int rw_table_balance(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Writes all ranks' batches to one file, in rank order. Every rank
 * passes at least one batch, perhaps empty. The defaults are those of write_table.
 * Options: file, append, quote, quote_columns, qmethod, sep, eol, na, dec,
 *   header, col_names; and threads, which may differ between ranks. */
int rw_table_write(const rw_request *request, rw_reply *reply);
