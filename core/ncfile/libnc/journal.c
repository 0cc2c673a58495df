#include "journal.h"

#include <stdlib.h>
#include <string.h>

#include "shim.h"

// libnetcdf has no way to choose a file driver, so three entries of the POSIX
// driver's table are replaced. Other files than ours pass straight through.
static rw_driver plain;
static rw_journal *journals;

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static rw_journal *journal_of(const rw_driver_file *file) {
  rw_journal *j = journals;
  while (j && j->file != file) j = j->next;
  return j;
}

// The index of the first held extent that ends after an offset.
static size_t first_after(const rw_journal *j, uint64_t at) {
  size_t low = 0, high = j->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (j->held[middle].at + j->held[middle].size > at) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

static bool touches_held(const rw_journal *j, uint64_t at, uint64_t size) {
  size_t i = first_after(j, at);
  return i < j->count && j->held[i].at < at + size;
}

static bool insert(rw_journal *j, size_t i, uint64_t at, uint64_t size) {
  if (j->count == j->capacity) {
    rw_extent *grown = realloc(j->held, (2 * j->capacity + 64) * sizeof *grown);
    if (!grown) return false;
    j->held = grown;
    j->capacity = 2 * j->capacity + 64;
  }
  char *bytes = malloc(size);
  if (!bytes) return false;
  memmove(&j->held[i + 1], &j->held[i], (j->count++ - i) * sizeof *j->held);
  j->held[i] = (rw_extent){at, size, bytes};
  j->bytes += size;
  return true;
}

static int hold(rw_journal *j, uint64_t at, uint64_t size, const char *bytes) {
  uint64_t end = at + size;
  for (size_t i = first_after(j, at); at < end; i++) {
    uint64_t next = i < j->count ? least(j->held[i].at, end) : end;
    if (at < next && !insert(j, i, at, next - at)) return -1;
    rw_extent *e = &j->held[i];
    uint64_t n = least(e->at + e->size, end) - at;
    memcpy(e->bytes + (at - e->at), bytes, n);
    at += n;
    bytes += n;
  }
  return 0;
}

static int journal_write(rw_driver_file *file, int type, int64_t list, uint64_t at, size_t size, const void *bytes) {
  rw_journal *j = journal_of(file);
  if (!j) return plain.write(file, type, list, at, size, bytes);
  uint64_t old = at < j->end ? least(size, j->end - at) : 0;
  if (j->overwrite && type == rw_H5FD_MEM_DRAW && !touches_held(j, at, size)) old = 0;
  if (hold(j, at, old, bytes) < 0) return -1;
  if (old == size) return 0;
  at += old;
  size -= old;
  bytes = (const char *)bytes + old;
  if (!touches_held(j, at, size)) {
    int status = plain.write(file, type, list, at, size, bytes);
    if (status >= 0 || !j->flushing) return status;
  }
  return hold(j, at, size, bytes);
}

static int journal_read(rw_driver_file *file, int type, int64_t list, uint64_t at, size_t size, void *bytes) {
  int status = plain.read(file, type, list, at, size, bytes);
  rw_journal *j = journal_of(file);
  if (!j || status < 0) return status;
  for (size_t i = first_after(j, at); i < j->count && j->held[i].at < at + size; i++) {
    const rw_extent *e = &j->held[i];
    uint64_t from = e->at > at ? e->at : at;
    memcpy((char *)bytes + (from - at), e->bytes + (from - e->at), least(e->at + e->size, at + size) - from);
  }
  return status;
}

static int journal_truncate(rw_driver_file *file, int64_t list, bool closing) {
  rw_journal *j = journal_of(file);
  if (!j) return plain.truncate(file, list, closing);
  j->length = plain.get_eoa(file, rw_H5FD_MEM_DEFAULT);
  return 0;
}

rw_journal *rw_journal_start(void *handle, int64_t driver_id, unsigned long fileno) {
  // The POSIX driver keeps the descriptor right after the part that all drivers have.
  rw_driver_file *file = (rw_driver_file *)handle - 1;
  if (file->driver_id != driver_id || file->fileno != fileno || journal_of(file)) return NULL;
  rw_driver *driver = file->cls;
  if (driver->version != rw_H5FD_CLASS_VERSION || driver->value != rw_H5_VFD_SEC2 || driver->read_vector ||
      driver->write_vector || driver->read_selection || driver->write_selection) {
    return NULL;
  }
  rw_journal *j = calloc(1, sizeof *j);
  if (!j) return NULL;
  if (driver->write != journal_write) {
    plain = *driver;
    driver->read = journal_read;
    driver->write = journal_write;
    driver->truncate = journal_truncate;
  }
  j->file = file;
  j->length = plain.get_eoa(file, rw_H5FD_MEM_DEFAULT);
  j->next = journals;
  return journals = j;
}

void rw_journal_clear(rw_journal *j) {
  while (j->count) free(j->held[--j->count].bytes);
  j->bytes = 0;
}

void rw_journal_end(rw_journal *j) {
  rw_journal **link = &journals;
  while (*link != j) link = &(*link)->next;
  *link = j->next;
  rw_journal_clear(j);
  free(j->held);
  free(j);
}
