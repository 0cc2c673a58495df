package execctx

import (
	"encoding/binary"
	"strconv"

	"github.com/goccy/go-json"
	"github.com/zeebo/xxh3"

	"rankwise/core/fault"
)

// storedVersion rises when a stored context can no longer be read as before. Every earlier version stays readable.
const storedVersion = 2

// stored is a context as it is saved: what the user asked for, and nothing about the machine.
type stored struct {
	Version            int       `json:"version"`
	Device             string    `json:"device"`
	NThread            int64     `json:"nthread"`
	Seed               int64     `json:"seed"`
	SeedPerIteration   bool      `json:"seed_per_iteration"`
	FailOnInvalidGPUID bool      `json:"fail_on_invalid_gpu_id"`
	ValidateParameters bool      `json:"validate_parameters"`
	RequireDevice      bool      `json:"require_device"`
	Position           *Position `json:"position,omitempty"` // from version 2, once the generator has been used
}

// A Position is how far one rank's MT19937 generator has come.
type Position struct {
	Rank    uint32 `json:"rank"`
	Seed    uint64 `json:"seed"`    // that it started from
	Spawned uint32 `json:"spawned"` // how many independent generators have been made from it
	State   []byte `json:"state"`   // its words, little-endian
	Next    uint32 `json:"next"`    // the word that is used next
}

const stateWords = 624

// SeedForOthers starts the streams of the other ranks that load this position. It depends on the position, so that
// they do not draw again what they drew before it was saved.
func (p Position) SeedForOthers() uint64 {
	key := binary.LittleEndian.AppendUint32(nil, p.Next)
	key = binary.LittleEndian.AppendUint32(key, p.Spawned)
	return xxh3.HashSeed(append(key, p.State...), p.Seed)
}

func parsePosition(raw json.RawMessage) (*Position, error) {
	var p Position
	if json.Unmarshal(raw, &p) != nil || len(p.State) != 4*stateWords || p.Next > stateWords {
		return nil, fault.New(fault.Value, `the "position" of the saved context is damaged: remove it to start from the seed`)
	}
	return &p, nil
}

// Save returns the context as JSON text, with its generator's position if that is not nil.
func (c Context) Save(position *Position) (string, error) {
	text, err := json.Marshal(stored{
		Version:            storedVersion,
		Device:             c.Device.String(),
		NThread:            c.NThread,
		Seed:               c.Seed,
		SeedPerIteration:   c.SeedPerIteration,
		FailOnInvalidGPUID: c.FailOnInvalidGPUID,
		ValidateParameters: c.ValidateParameters,
		RequireDevice:      c.RequireDevice,
		Position:           position,
	})
	return string(text), err
}

// Load reads what Save wrote as the parameters of an update, so that they are checked like any others and the device
// is chosen anew on the machine that loads them.
func Load(text string) (params map[string]string, position *Position, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return nil, nil, fault.New(fault.Value, "a saved context is a JSON object, and this text is not: %v", err)
	}
	version, err := strconv.Atoi(string(fields["version"]))
	if err != nil || version < 1 {
		return nil, nil, fault.New(fault.Value, `this JSON is no saved context: it needs a "version" of 1 or more`)
	}
	if version > storedVersion {
		return nil, nil, fault.New(fault.Value, "this context was saved in format version %d, and this rankwise reads up to "+
			"version %d: upgrade rankwise", version, storedVersion)
	}
	if raw, drawn := fields["position"]; drawn {
		if position, err = parsePosition(raw); err != nil {
			return nil, nil, err
		}
	}
	delete(fields, "version")
	delete(fields, "position")
	params = make(map[string]string, len(fields))
	for key, raw := range fields {
		value := string(raw)
		if raw[0] == '"' {
			if err := json.Unmarshal(raw, &value); err != nil {
				return nil, nil, fault.New(fault.Value, "%s in the saved context: %v", key, err)
			}
		}
		params[key] = value
	}
	return params, position, nil
}
