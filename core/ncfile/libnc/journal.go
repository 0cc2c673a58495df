package libnc

// #include "journal.h"
// #include "shim.h"
import "C"

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"unsafe"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// HDF5 changes a file in place, in any order and at any time, so a killed job
// or a full disk can cost all that the file held. A journal therefore keeps in
// memory each write to the part of the file that the last flush left, while
// writes beyond it go straight to the disk. The file stays as that flush left it.
//
// The next flush appends the held writes as a log, makes them in place, and
// cancels the log. Recover finishes that if it was cut short.
//
// The log is the last thing in the file, where HDF5 ignores it and drops it when
// it next writes. Each write is its offset, its size and its bytes; then come
// the length of all that, its XXH3 hash and logMagic. Numbers are little-endian,
// of 8 bytes.
type journal struct {
	state *C.rw_journal
	file  *os.File
}

const (
	logMagic    = "rankwise redo 1\n"
	trailerSize = 16 + len(logMagic)

	// A flush is due when so much is held.
	mostHeldBytes  = 32 << 20
	mostHeldWrites = 8192
)

// startJournal returns nil if HDF5 is older than 1.14, or uses another driver than its default.
func startJournal(hdf5 C.int64_t) *journal {
	var major, minor, release C.uint
	var number C.ulong
	var handle unsafe.Pointer
	if C.call_H5get_libversion(&major, &minor, &release) < 0 || major == 1 && minor < 14 {
		return nil
	}
	access := C.call_H5Fget_access_plist(hdf5)
	defer C.call_H5Pclose(access)
	if C.call_H5Fget_fileno(hdf5, &number) < 0 || C.call_H5Fget_vfd_handle(hdf5, C.rw_H5P_DEFAULT, &handle) < 0 {
		return nil
	}
	state := C.rw_journal_start(handle, C.call_H5Pget_driver(access), number)
	if state == nil {
		return nil
	}
	// A duplicate shares HDF5's lock, which so lasts until the final writes are made.
	descriptor, err := unix.FcntlInt(uintptr(*(*C.int)(handle)), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		C.rw_journal_end(state)
		return nil
	}
	j := &journal{state, os.NewFile(uintptr(descriptor), "")}
	journals[j] = true
	return j
}

// journals are those that have not ended. The library's lock guards them.
var journals = map[*journal]bool{}

func (j *journal) end() {
	delete(journals, j)
	C.rw_journal_end(j.state)
}

// checkSoleWriter refuses a file that has a journal. HDF5 would let a second
// writer in this process share it, and that one's syncs would only be held.
func checkSoleWriter(path string) error {
	wanted, err := os.Stat(path)
	if err != nil {
		return nil // libnetcdf will report it
	}
	for j := range journals {
		if held, err := j.file.Stat(); err == nil && os.SameFile(held, wanted) {
			return SystemRefusal(EHDF, unix.EWOULDBLOCK, "cannot open %s: it is locked, because this program has it open for writing; close it there first", path)
		}
	}
	return nil
}

func (j *journal) isFull() bool {
	return j != nil && (j.state.bytes > mostHeldBytes || j.state.count > mostHeldWrites)
}

func bytesOf(e C.rw_extent) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(e.bytes)), e.size) }

// publish makes the held writes, once HDF5 has flushed. If the file cannot
// grow, it is left as it was and the writes stay held.
func (j *journal) publish() error {
	held := unsafe.Slice(j.state.held, j.state.count)
	for len(held) > 0 && held[len(held)-1].at >= j.state.end { // these failed during the flush
		last := held[len(held)-1]
		if _, err := j.file.WriteAt(bytesOf(last), int64(last.at)); err != nil {
			return err
		}
		held = held[:len(held)-1]
	}
	size, err := extend(j.file, int(j.state.length))
	if err != nil {
		return err
	}
	logEnd := j.log(held, size)
	// In ascending order, the superblock and then each index's root come first,
	// which is best for programs that know nothing of the log.
	for _, e := range held {
		if _, err := j.file.WriteAt(bytesOf(e), int64(e.at)); err != nil {
			return err
		}
	}
	if logEnd > 0 {
		if _, err := j.file.WriteAt([]byte{0}, int64(logEnd-1)); err != nil {
			return err
		}
	}
	C.rw_journal_clear(j.state)
	return nil
}

// log puts the writes at the end of a file of this size, and returns where they
// end. It returns 0 if there is no space: making them unlogged still beats losing them.
func (j *journal) log(writes []C.rw_extent, size int) (end int) {
	if len(writes) == 0 {
		return 0
	}
	length := 0
	for _, e := range writes {
		length += 16 + int(e.size)
	}
	if end = max(size, int(max(j.state.end, j.state.length))+length+trailerSize); end > sizeLimit() {
		return 0
	}
	hash := xxh3.New()
	out := bufio.NewWriterSize(io.NewOffsetWriter(j.file, int64(end-length-trailerSize)), min(length+trailerSize, 1<<20))
	both := io.MultiWriter(out, hash)
	for _, e := range writes { // out keeps an error for Flush
		_, _ = both.Write(pair(uint64(e.at), uint64(e.size)))
		_, _ = both.Write(bytesOf(e))
	}
	_, _ = out.Write(append(pair(uint64(length), hash.Sum64()), logMagic...))
	if out.Flush() != nil {
		return 0
	}
	return end
}

func pair(first, second uint64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, first), second)
}

func readPair(in io.Reader) (first, second int64, err error) {
	var bytes [16]byte
	_, err = io.ReadFull(in, bytes[:])
	return int64(binary.LittleEndian.Uint64(bytes[:])), int64(binary.LittleEndian.Uint64(bytes[8:])), err
}

// findLog gives the log that ends a file, or nil if there is no whole one.
func findLog(file *os.File) *io.SectionReader {
	size, err := file.Seek(0, io.SeekEnd)
	magic := make([]byte, len(logMagic))
	if err == nil {
		_, err = file.ReadAt(magic, size-int64(len(magic)))
	}
	if err != nil || string(magic) != logMagic {
		return nil
	}
	end := size - int64(trailerSize)
	length, sum, err := readPair(io.NewSectionReader(file, end, 16))
	if err != nil || length < 0 || length > end {
		return nil
	}
	hash := xxh3.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, end-length, length)); err != nil || hash.Sum64() != uint64(sum) {
		return nil
	}
	return io.NewSectionReader(file, end-length, length)
}

// NeedsRecovery reports whether the file's writer ended, or is, in the middle of a flush.
func NeedsRecovery(file *os.File) bool { return findLog(file) != nil }

// Recover finishes the flush in which the file's writer was killed, if it was.
// Nobody else may have the file open.
func Recover(file *os.File) error {
	log := findLog(file)
	if log == nil {
		return nil
	}
	_, start, _ := log.Outer()
	for in := bufio.NewReader(log); ; {
		at, size, err := readPair(in)
		switch {
		case err == io.EOF:
			return file.Truncate(start)
		case err == nil && (at < 0 || size < 0 || at > start-size):
			err = errors.New("the log of its last sync is damaged")
		case err == nil:
			_, err = io.CopyN(io.NewOffsetWriter(file, at), in, size)
		}
		if err != nil {
			return err
		}
	}
}
