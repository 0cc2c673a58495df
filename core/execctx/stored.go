package execctx

import (
	"strconv"

	"github.com/goccy/go-json"

	"rankwise/core/fault"
)

// storedVersion rises when a stored context can no longer be read as before. Every earlier version stays readable.
const storedVersion = 1

// stored is a context as it is saved: what the user asked for, and nothing about the machine.
type stored struct {
	Version            int    `json:"version"`
	Device             string `json:"device"`
	NThread            int64  `json:"nthread"`
	Seed               int64  `json:"seed"`
	SeedPerIteration   bool   `json:"seed_per_iteration"`
	FailOnInvalidGPUID bool   `json:"fail_on_invalid_gpu_id"`
	ValidateParameters bool   `json:"validate_parameters"`
	RequireDevice      bool   `json:"require_device"`
}

// Save returns the context as JSON text.
func (c Context) Save() (string, error) {
	text, err := json.Marshal(stored{
		Version:            storedVersion,
		Device:             c.Device.String(),
		NThread:            c.NThread,
		Seed:               c.Seed,
		SeedPerIteration:   c.SeedPerIteration,
		FailOnInvalidGPUID: c.FailOnInvalidGPUID,
		ValidateParameters: c.ValidateParameters,
		RequireDevice:      c.RequireDevice,
	})
	return string(text), err
}

// SavedParameters reads what Save wrote as the parameters of an update, so that they are checked like any others and
// the device is chosen anew on the machine that loads them.
func SavedParameters(text string) (map[string]string, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return nil, fault.New(fault.Value, "a saved context is a JSON object, and this text is not: %v", err)
	}
	version, err := strconv.Atoi(string(fields["version"]))
	if err != nil || version < 1 {
		return nil, fault.New(fault.Value, `this JSON is no saved context: it needs a "version" of 1 or more`)
	}
	if version > storedVersion {
		return nil, fault.New(fault.Value, "this context was saved in format version %d, and this rankwise reads up to "+
			"version %d: upgrade rankwise", version, storedVersion)
	}
	delete(fields, "version")
	params := make(map[string]string, len(fields))
	for key, raw := range fields {
		value := string(raw)
		if raw[0] == '"' {
			if err := json.Unmarshal(raw, &value); err != nil {
				return nil, fault.New(fault.Value, "%s in the saved context: %v", key, err)
			}
		}
		params[key] = value
	}
	return params, nil
}
