package execctx

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

type params = map[string]string

// machine has a number of GPUs, and notes which became current.
type machine struct {
	gpus      int
	activated []int
}

func (m *machine) Count() (int, error) {
	if m.gpus == 0 {
		return 0, errors.New("the driver is missing")
	}
	return m.gpus, nil
}

func (m *machine) Activate(ordinal int) error {
	m.activated = append(m.activated, ordinal)
	return nil
}

func update(t *testing.T, c Context, p params) Outcome {
	t.Helper()
	out, err := c.Update(p, Place{}, &machine{gpus: 4})
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestDevicesThatAreAccepted(t *testing.T) {
	for _, c := range []struct {
		params        params
		gpus, ordinal int
		warning       string
	}{
		{params{}, 4, -1, ""},
		{params{"device": "cpu"}, 4, -1, ""},
		{params{"device": "cpu", "require_device": "true"}, 0, -1, ""},
		{params{"device": "cuda"}, 4, 0, ""},
		{params{"device": "gpu"}, 4, 0, ""},
		{params{"device": "gpu:0"}, 4, 0, ""},
		{params{"device": "cuda:00"}, 4, 0, ""},
		{params{"device": "cuda:3", "fail_on_invalid_gpu_id": "true"}, 4, 3, ""},
		{params{"device": "cuda:4"}, 4, 0, `only 4 GPUs are visible, so device "cuda:4" is changed to "cuda:0"`},
		{params{"device": "cuda:1001"}, 4, 1, `changed to "cuda:1"`},
		{params{"device": "cuda:32767"}, 4, 3, `changed to "cuda:3"`},
		{params{"device": "cuda"}, 0, -1, "the driver is missing"},
		{params{"device": "cuda:7", "fail_on_invalid_gpu_id": "true"}, 0, -1, "the driver is missing"},
		{params{"gpu_id": "2"}, 4, 2, ""},
		{params{"gpu_id": "6"}, 4, 2, `changed to "cuda:2"`},
		{params{"gpu_id": "-3"}, 4, -1, ""},
	} {
		m := &machine{gpus: c.gpus}
		out, err := New(0).Update(c.params, Place{}, m)
		kind, activated := CUDA, []int{c.ordinal}
		if c.ordinal < 0 {
			kind, activated = CPU, nil
		}
		warned := strings.Join(out.Warnings, "")
		if got := out.Context.Device; err != nil || got.Kind != kind || got.Ordinal != c.ordinal || out.Unknown != nil ||
			!slices.Equal(m.activated, activated) || !strings.Contains(warned, c.warning) || c.warning == "" && warned != "" {
			t.Errorf("%v with %d GPUs: %+v, %v, activated %v", c.params, c.gpus, out, err, m.activated)
		}
	}
}

func TestDevicesOutsideTheGrammar(t *testing.T) {
	for _, name := range []string{
		"", "oops", "-1", "CPU", "CUDA", "CPU:0", "cpu:0", "gpu:", "gpu:+0", "gpu:0-", "cuda:-1", ":", ":0", ":gpu",
		"cuda:2147483648", "cuda:0\n", " cpu", "cuda:٣", "sycl", "sycl:gpu", "sycl:cpu:0", "sycl:-1",
	} {
		for _, gpus := range []int{0, 4} {
			_, err := New(0).Update(params{"device": name}, Place{}, &machine{gpus: gpus})
			wantError(t, err, fmt.Sprintf("%q", name), "cpu, cuda, cuda:<ordinal>, gpu or gpu:<ordinal>")
		}
	}
}

func TestUpdatesThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		params params
		gpus   int
		want   string
	}{
		{params{"device": "cuda:32768"}, 0, "Ordinal value too large"},
		{params{"device": "cuda:2147483647"}, 4, "Ordinal value too large"},
		{params{"device": "cuda:9", "fail_on_invalid_gpu_id": "1"}, 4, "only 4 GPUs are visible, so ordinal 9"},
		{params{"device": "cuda:9", "require_device": "1"}, 4, "only 4 GPUs are visible, so ordinal 9"},
		{params{"device": "cuda", "require_device": "True"}, 0, "the driver is missing"},
		{params{"gpu_id": "1.5"}, 4, "gpu_id must be an integer"},
		{params{"gpu_id": "0", "device": "cpu"}, 4, "both device and gpu_id"},
		{params{"device": "cuda", "n_jobs": "many"}, 4, `n_jobs must be an integer that fits 32 bits, not "many"`},
		{params{"seed": "9223372036854775808"}, 4, "seed must be an integer that fits 64 bits"},
		{params{"seed_per_iteration": "maybe"}, 4, "must be true or false"},
		{params{"seed": "1", "random_state": "2"}, 4, "disagree"},
		{params{"device": "cuda", "validate_parameters": "true", "tree method": "x"}, 4, `"tree method": its name contains whitespace`},
	} {
		m := &machine{gpus: c.gpus}
		_, err := New(0).Update(c.params, Place{}, m)
		wantError(t, err, c.want)
		if m.activated != nil {
			t.Errorf("%v was refused, yet activated GPU %v", c.params, m.activated)
		}
	}
}

func TestUpdateChangesOnlyTheKeysGiven(t *testing.T) {
	first := update(t, New(3), params{"device": "cuda:1", "n_jobs": "5", "random_state": "-7"}).Context
	if want := (Context{Device: Device{Kind: CUDA, Ordinal: 1}, NThread: 5, Seed: -7, Quota: 3}); first != want {
		t.Fatalf("got %+v", first)
	}
	if same := update(t, first, nil).Context; same != first {
		t.Errorf("an empty update gave %+v", same)
	}
	out := update(t, first, params{"seed": "2", "b": "", "a b": ""})
	first.Seed = 2
	if out.Context != first || !slices.Equal(out.Unknown, []string{"a b", "b"}) || out.Warnings != nil {
		t.Errorf("got %+v", out)
	}
}

func TestValidationListsUnusedKeysOnce(t *testing.T) {
	out := update(t, New(0), params{"validate_parameters": "true", "b": "1", "a": "2", "n_jobs": "1"})
	if !slices.Equal(out.Warnings, []string{`Parameters: { "a", "b" } are not used.`}) {
		t.Errorf("got %q", out.Warnings)
	}
}

func TestGPUIDIsDeprecatedOncePerProcess(t *testing.T) {
	warnedOfGPUID.Store(false)
	for _, want := range []int{1, 0} {
		if got := update(t, New(0), params{"gpu_id": "0"}).Deprecations; len(got) != want {
			t.Errorf("got %q, want %d", got, want)
		}
	}
}

func TestBareCUDAFollowsTheLocalRank(t *testing.T) {
	for name, want := range map[string][]int{"cuda": {1, 2}, "cuda:0": {0}} {
		m := &machine{gpus: 4}
		out, err := New(0).Update(params{"device": name}, Place{LocalRank: 5}, m)
		err = errors.Join(err, out.Context.Enter(Place{LocalRank: 2}, m))
		if err != nil || out.Context.Device.Ordinal != want[0] || !slices.Equal(m.activated, want) {
			t.Errorf("%s: %+v, %v, activated %v", name, out, err, m.activated)
		}
	}
}

func TestVersion1StaysReadable(t *testing.T) {
	text, err := os.ReadFile("testdata/context-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	saved, _, err := Load(string(text))
	if err != nil {
		t.Fatal(err)
	}
	loaded := update(t, New(0), saved).Context
	want := Context{
		Device: Device{Kind: CUDA, Ordinal: 2}, NThread: 3, Seed: -math.MaxInt64,
		SeedPerIteration: true, FailOnInvalidGPUID: true, ValidateParameters: true, RequireDevice: true,
	}
	again, err := loaded.Save(nil)
	if loaded != want || err != nil || again != strings.Replace(strings.TrimSpace(string(text)), `"version":1`, `"version":2`, 1) {
		t.Errorf("loaded %+v, saved %s, %v", loaded, again, err)
	}
}

func TestTextThatIsNoSavedContext(t *testing.T) {
	for text, want := range map[string]string{
		``:                         "JSON object",
		`[1]`:                      "JSON object",
		`{"version":1,"seed":`:     "JSON object",
		`null`:                     `needs a "version"`,
		`{"seed":1}`:               `needs a "version"`,
		`{"version":"1"}`:          `needs a "version"`,
		`{"version":3,"seed":"x"}`: "version 3, and this rankwise reads up to version 2: upgrade",
		`{"version":2,"position":{"state":"AAAA"}}`: "is damaged",
	} {
		_, _, err := Load(text)
		wantError(t, err, want)
	}
}
