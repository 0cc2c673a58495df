// Intercepts what HDF5's POSIX driver writes to a file; journal.go says why.
#ifndef RW_NC_JOURNAL_H
#define RW_NC_JOURNAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// H5FD_t and H5FD_class_t of H5FDdevelop.h, as of class version 1 (HDF5 1.14).
typedef struct {
  int64_t driver_id;
  struct rw_driver *cls;
  unsigned long fileno;
  unsigned access_flags;
  unsigned long feature_flags;
  uint64_t maxaddr, base_addr, threshold, alignment;
  bool paged_aggr;
} rw_driver_file;

typedef struct rw_driver {
  unsigned version;
  int value;
  void *before_get_eoa[21];
  uint64_t (*get_eoa)(const rw_driver_file *, int type);
  void *before_read[3];
  int (*read)(rw_driver_file *, int type, int64_t list, uint64_t at, size_t size, void *bytes);
  int (*write)(rw_driver_file *, int type, int64_t list, uint64_t at, size_t size, const void *bytes);
  void *read_vector, *write_vector, *read_selection, *write_selection, *flush;
  int (*truncate)(rw_driver_file *, int64_t list, bool closing);
} rw_driver;

typedef struct {
  uint64_t at, size;
  char *bytes;
} rw_extent;

typedef struct rw_journal {
  rw_driver_file *file;
  uint64_t end;    // writes before this offset are held
  uint64_t length; // that HDF5 last asked the file to have
  bool overwrite;  // raw data may be written in place all the same
  bool flushing;   // a write that fails is held too, so that HDF5 sees no failure
  rw_extent *held; // ascending, and apart
  size_t count, capacity, bytes;
  struct rw_journal *next;
} rw_journal;

// Starts a journal for the file whose descriptor H5Fget_vfd_handle pointed to.
// NULL if that is not a file of the POSIX driver, with this id and number.
rw_journal *rw_journal_start(void *handle, int64_t driver_id, unsigned long fileno);

// Forgets the writes that are held.
void rw_journal_clear(rw_journal *journal);

void rw_journal_end(rw_journal *journal);

#endif
