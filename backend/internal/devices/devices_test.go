package devices

import (
	"errors"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for choice, valid := range map[string]bool{
		"auto": true, "cpu": true, "cuda": true, "cuda:3": true, "gpu": false, "cuda:": false, "cuda:-1": false, "7": false, "CPU": false,
	} {
		if err := Check(choice); (err == nil) != valid {
			t.Errorf("%q gave %v", choice, err)
		}
	}
}

// No pith-cuda stands beside a test's binary.
func TestAutoFallsBackAndCUDAFails(t *testing.T) {
	for choice, wantNote := range map[string]bool{"auto": true, "cpu": false} {
		r, note, err := Open(choice, 3)
		if err != nil {
			t.Fatal(err)
		}
		if info := r.Info(); info.Name != "cpu" || !strings.Contains(info.Hardware, "3 threads") || strings.Contains(note, "pith-cuda is not installed") != wantNote {
			t.Errorf("%s gave %+v, with the note %q", choice, info, note)
		}
		r.Close()
	}
	if _, _, err := Open("cuda:1", 0); !errors.Is(err, errNotInstalled) {
		t.Errorf("got %v", err)
	}
}

func TestDoctorSaysHowToGetCUDA(t *testing.T) {
	var out strings.Builder
	Doctor(&out, 1)
	if got := out.String(); !strings.HasPrefix(got, "cpu: ") || !strings.Contains(got, "CUDA_HOME") {
		t.Errorf("got %q", got)
	}
}

func TestTheEnvironmentChoosesTheKernels(t *testing.T) {
	for value, want := range map[string]string{"portable": ", portable Go, ", "mmx": `not available: PITH_CPU is "mmx"`} {
		t.Setenv("PITH_CPU", value)
		var out strings.Builder
		if Doctor(&out, 1); !strings.Contains(out.String(), want) {
			t.Errorf("with %s, the doctor says %q", value, out.String())
		}
		r, _, err := Open("cpu", 1)
		if bad := value == "mmx"; (err != nil) != bad || (Require("auto") != nil) != bad {
			t.Errorf("with %s, Open gave %v and Require gave %v", value, err, Require("auto"))
		}
		if err == nil {
			r.Close()
		}
	}
}

func TestExplain(t *testing.T) {
	for printed, want := range map[string]string{
		"pith-cuda: error while loading shared libraries: libcuda.so.1: cannot open shared object file": "no NVIDIA driver is installed",
		"Error in initialization, please refer to \"...\" for details on: NoDevice\n":                   "the NVIDIA driver has no GPU to offer (NoDevice)",
		"cuDNN 9 is missing;\n  install it":                                                             "cuDNN 9 is missing; install it",
	} {
		if got := explain(printed).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
