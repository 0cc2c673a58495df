// Package execctx decides what a computation runs on: its device, its threads and its seed.
//
// The parameters and their rules are those of XGBoost's Context. Beyond it, an update is all or nothing, nested
// control groups are honoured, and ranks that share a node share out its CPUs and GPUs.
package execctx

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	"rankwise/core/fault"
)

// Context is a plain value: copies are independent.
type Context struct {
	Device             Device `json:"device"`
	NThread            int64  `json:"nthread"`
	Seed               int64  `json:"seed"`
	SeedPerIteration   bool   `json:"seed_per_iteration"`
	FailOnInvalidGPUID bool   `json:"fail_on_invalid_gpu_id"`
	ValidateParameters bool   `json:"validate_parameters"`
	RequireDevice      bool   `json:"require_device"`
	// Quota is how many CPUs the control groups allowed when the context was made, or 0 for no limit.
	Quota int `json:"quota"`
}

// New returns the default context under a CPU quota, as Quota finds it.
func New(quota int) Context {
	return Context{Device: host, Quota: quota}
}

// Outcome is the result of an update.
type Outcome struct {
	Context      Context   `json:"context"`
	Unknown      []string  `json:"unknown,omitempty"` // the keys that are no parameter, sorted
	Warnings     []string  `json:"warnings,omitempty"`
	Deprecations []string  `json:"deprecations,omitempty"`
	Position     *Position `json:"position,omitempty"` // of a saved context
}

var aliases = map[string]string{"n_jobs": "nthread", "random_state": "seed"}

var warnedOfGPUID atomic.Bool

// Given drops the null values of known parameters, which leave them as they are. An unknown key stays, to be reported.
func Given(params map[string]*string) map[string]string {
	given := map[string]string{}
	for key, value := range params {
		if value != nil {
			given[key] = *value
		} else if known, _ := new(Context).set(key, nil); !known {
			given[key] = ""
		}
	}
	return given
}

// Update returns c with the given parameters changed. Values are text, as a configuration file would hold them.
func (c Context) Update(params map[string]string, place Place, gpus GPUs) (Outcome, error) {
	var out Outcome
	for _, key := range slices.Sorted(maps.Keys(params)) {
		known, err := c.set(key, params)
		if err != nil {
			return Outcome{}, err
		}
		if !known {
			out.Unknown = append(out.Unknown, key)
		}
	}
	if c.ValidateParameters && len(out.Unknown) > 0 {
		warning, err := unusedWarning(out.Unknown)
		if err != nil {
			return Outcome{}, err
		}
		out.Warnings = append(out.Warnings, warning)
	}

	// The device comes last: it depends on the flags, and activating it is the one step that cannot be undone.
	wanted, given, err := wantedDevice(params)
	if err != nil {
		return Outcome{}, err
	}
	if given {
		var warning string
		if c.Device, warning, err = c.selectDevice(wanted, place, gpus); err != nil {
			return Outcome{}, err
		}
		if warning != "" {
			out.Warnings = append(out.Warnings, warning)
		}
	}
	if _, used := params["gpu_id"]; used && !warnedOfGPUID.Swap(true) {
		out.Deprecations = []string{`gpu_id is deprecated: use device, as in device="cuda:0" or device="cpu"`}
	}
	out.Context = c
	return out, nil
}

// set stores one parameter other than the device, and tells whether the key is known.
func (c *Context) set(key string, params map[string]string) (known bool, err error) {
	name, value := key, params[key]
	if canonical, isAlias := aliases[key]; isAlias {
		if other, both := params[canonical]; both && other != value {
			return true, fault.New(fault.Value, "%s=%s and its alias %s=%s disagree: give one of them", canonical, other, key, value)
		}
		name = canonical
	}
	switch name {
	case "nthread":
		c.NThread, err = parseInteger(key, value, 32)
	case "seed":
		c.Seed, err = parseInteger(key, value, 64)
	case "seed_per_iteration":
		c.SeedPerIteration, err = parseFlag(key, value)
	case "fail_on_invalid_gpu_id":
		c.FailOnInvalidGPUID, err = parseFlag(key, value)
	case "validate_parameters":
		c.ValidateParameters, err = parseFlag(key, value)
	case "require_device":
		c.RequireDevice, err = parseFlag(key, value)
	case "device", "gpu_id":
	default:
		return false, nil
	}
	return true, err
}

func wantedDevice(params map[string]string) (wanted Device, given bool, err error) {
	name, byName := params["device"]
	id, byID := params["gpu_id"]
	switch {
	case byName && byID:
		return Device{}, true, fault.New(fault.Value, "both device and gpu_id are given: use device alone")
	case byID:
		ordinal, err := parseInteger("gpu_id", id, 64)
		if err != nil || ordinal < 0 {
			return host, true, err
		}
		name = fmt.Sprintf("%s:%d", CUDA, ordinal)
	case !byName:
		return Device{}, false, nil
	}
	wanted, err = ParseDevice(name)
	return wanted, true, err
}

func unusedWarning(keys []string) (string, error) {
	quoted := make([]string, len(keys))
	for i, key := range keys {
		if strings.ContainsFunc(key, unicode.IsSpace) {
			return "", fault.New(fault.Value, "invalid parameter %q: its name contains whitespace", key)
		}
		quoted[i] = strconv.Quote(key)
	}
	return fmt.Sprintf("Parameters: { %s } are not used.", strings.Join(quoted, ", ")), nil
}

func parseInteger(key, value string, bits int) (int64, error) {
	n, err := strconv.ParseInt(value, 10, bits)
	if err != nil {
		return 0, fault.New(fault.Value, "%s must be an integer that fits %d bits, not %q", key, bits, value)
	}
	return n, nil
}

func parseFlag(key, value string) (bool, error) {
	flag, err := strconv.ParseBool(value)
	if err != nil {
		return false, fault.New(fault.Value, "%s must be true or false, not %q", key, value)
	}
	return flag, nil
}
