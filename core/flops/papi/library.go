package papi

/*
#include <pthread.h>
#include "binding.h"

// Each function gets a slot for its address and a wrapper, since Go cannot call through a pointer.
#define BIND(result, name, parameters, arguments) \
	static result (*name##_address) parameters; \
	static result papi_##name parameters { return name##_address arguments; }
RW_PAPI_FUNCTIONS(BIND)

typedef struct { const char *name; void **address; } slot;
#define SLOT(result, name, parameters, arguments) {"PAPI_" #name, (void **)&name##_address},
static slot slot_at(int i) {
	static const slot slots[] = {RW_PAPI_FUNCTIONS(SLOT) {0}};
	return slots[i];
}

static int allow_threads(void) { return papi_thread_init((unsigned long (*)(void))pthread_self); }

static int inherit(int set) {
	union { rw_papi_inherit_option inherit; char whole_union[RW_PAPI_OPTION_SIZE]; } option = {{set, RW_PAPI_INHERIT_ALL}};
	return papi_set_opt(RW_PAPI_INHERIT, &option);
}

static int assign_to_cpu(int set) {
	int component = papi_get_component_index("perf_event");
	return component < 0 ? component : papi_assign_eventset_component(set, component);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"unsafe"

	"rankwise/core/dynlib"
)

// library serialises our calls into PAPI, which is loaded at most once.
var library struct {
	sync.Mutex
	loaded  bool
	problem error // from starting it
}

// fileNames puts the versioned names first: the bare one comes only with the development files.
var fileNames = []string{"libpapi.so.7.2", "libpapi.so.7.1", "libpapi.so.7.0", "libpapi.so.6.0", "libpapi.so"}

// Load finds and starts libpapi. If dir is given it is looked for there alone; otherwise on the system's library path,
// and then in fallbackDir.
func Load(dir, fallbackDir string) error {
	library.Lock()
	defer library.Unlock()
	if library.loaded {
		return library.problem
	}
	dirs := []string{"", fallbackDir}
	if dir != "" {
		dirs = []string{dir}
	}
	var last error
	for _, dir := range dirs {
		for _, name := range fileNames {
			found, err := dynlib.Open(filepath.Join(dir, name))
			if err == nil {
				library.loaded, library.problem = true, start(found)
				return library.problem
			}
			last = err
		}
	}
	return fmt.Errorf("PAPI was not found (%w); install PAPI 6 or 7 (conda install -c conda-forge papi), "+
		"or set PAPI_DIR to the folder that holds its lib/", last)
}

func start(found *dynlib.Library) error {
	for i := C.int(0); C.slot_at(i).name != nil; i++ {
		slot := C.slot_at(i)
		if *slot.address = found.Symbol(C.GoString(slot.name)); *slot.address == nil {
			return fmt.Errorf("this libpapi has no %s; install PAPI 6 or 7", C.GoString(slot.name))
		}
	}
	if err := agreeOnVersion(); err != nil {
		return err
	}
	// EINVAL means that the program itself has already told PAPI how to tell threads apart.
	if code := C.allow_threads(); code != C.RW_PAPI_EINVAL {
		return status("PAPI_thread_init", code)
	}
	return nil
}

// agreeOnVersion offers each version in turn: PAPI accepts only its own, and has no call that tells it.
func agreeOnVersion() error {
	for _, major := range []C.int{7, 6} {
		for minor := range C.int(10) {
			version := major<<24 | minor<<16
			switch code := C.papi_library_init(version); code {
			case version:
				return nil
			case C.RW_PAPI_EINVAL:
			default:
				return status("PAPI_library_init", code)
			}
		}
	}
	return errors.New("this libpapi is neither version 6 nor 7; install one of them")
}

// refusal is an error code from PAPI.
type refusal struct {
	action string
	code   C.int
}

func status(action string, code C.int) error {
	if code == C.RW_PAPI_OK {
		return nil
	}
	return refusal{action, code}
}

func (r refusal) Error() string {
	text := fmt.Sprintf("%s failed: %s (%d)", r.action, C.GoString(C.papi_strerror(r.code)), int(r.code))
	if r.code == C.RW_PAPI_EISRUN {
		text += "; PAPI counts one set of events on a thread at a time, so delete the other counter first"
	}
	return text
}

// eventSet is PAPI's handle of events that are counted together. Its methods need the library's lock.
type eventSet C.int

func newEventSet() (eventSet, error) {
	if err := status("PAPI_register_thread", C.papi_register_thread()); err != nil {
		return 0, err
	}
	set := C.int(C.RW_PAPI_NULL)
	err := status("PAPI_create_eventset", C.papi_create_eventset(&set))
	return eventSet(set), err
}

// assignToCPU must come before any option is set.
func (s eventSet) assignToCPU() error {
	return status("choosing PAPI's perf_event component", C.assign_to_cpu(C.int(s)))
}

// follow makes the set count another thread, and the threads that it starts.
func (s eventSet) follow(thread int) error {
	if err := status("PAPI_attach", C.papi_attach(C.int(s), C.ulong(thread))); err != nil {
		return err
	}
	return status("setting PAPI_INHERIT", C.inherit(C.int(s)))
}

func (s eventSet) multiplex() error {
	if err := status("PAPI_multiplex_init", C.papi_multiplex_init()); err != nil {
		return err
	}
	return status("PAPI_set_multiplex", C.papi_set_multiplex(C.int(s)))
}

func (s eventSet) add(event string) error {
	name := append([]byte(event), 0)
	return status("adding "+event, C.papi_add_named_event(C.int(s), (*C.char)(unsafe.Pointer(&name[0]))))
}

func (s eventSet) start() error {
	return status("PAPI_start", C.papi_start(C.int(s)))
}

func (s eventSet) read(values []int64) error {
	return status("PAPI_read", C.papi_read(C.int(s), (*C.longlong)(unsafe.Pointer(&values[0]))))
}

// destroy takes the set from whatever state it reached, so steps that do not apply to it may fail.
func (s eventSet) destroy() {
	set := C.int(s)
	C.papi_stop(set, nil)
	C.papi_cleanup_eventset(set)
	C.papi_destroy_eventset(&set)
}
