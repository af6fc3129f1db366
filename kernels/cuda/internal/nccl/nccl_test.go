package nccl

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pith/kernels/cuda/internal/installed"
	"pith/kernels/cuda/internal/library"
)

// realLibrary returns NVIDIA's NCCL, and the text of its header.
func realLibrary(t *testing.T) (*Library, string) {
	t.Helper()
	lib, err := New(installed.Library(t, "PITH_TEST_NCCL", "libnccl.so.2"))
	if err != nil {
		t.Fatal(err)
	}
	headers := library.Glob([]string{filepath.Dir(filepath.Dir(lib.Path)), "/usr"}, "include/nccl.h")
	if len(headers) == 0 {
		installed.Missing(t, "nccl.h is not installed beside "+lib.Path)
	}
	header, err := os.ReadFile(headers[0])
	if err != nil {
		t.Fatal(err)
	}
	return lib, string(header)
}

// inC spells the types of the bindings.
var inC = map[reflect.Type]string{
	reflect.TypeFor[status](): "ncclResult_t", reflect.TypeFor[dataType](): "ncclDataType_t", reflect.TypeFor[operator](): "ncclRedOp_t",
	reflect.TypeFor[handle](): "ncclComm_t", reflect.TypeFor[id](): "ncclUniqueId", reflect.TypeFor[Stream](): "cudaStream_t",
	reflect.TypeFor[Address](): "void*", reflect.TypeFor[string](): "char*", reflect.TypeFor[int32](): "int", reflect.TypeFor[uint64](): "size_t",
}

func prototype(name string, f reflect.Type) string {
	var parameters []string
	for parameter := range f.Ins() {
		if parameter.Kind() == reflect.Pointer {
			parameters = append(parameters, inC[parameter.Elem()]+"*")
		} else {
			parameters = append(parameters, inC[parameter])
		}
	}
	return inC[f.Out(0)] + name + "(" + strings.Join(parameters, ",") + ");"
}

func TestTheBindingsAreThoseOfTheHeader(t *testing.T) {
	lib, header := realLibrary(t)
	// This leaves out spaces, const and the parameters' names.
	bare := regexp.MustCompile(`\bconst\b|\w+([,)])|\s`).ReplaceAllString(header, "$1")
	for name, function := range lib.functions() {
		if want := prototype(name, reflect.TypeOf(function).Elem()); !strings.Contains(bare, want) {
			t.Errorf("the header does not declare %s", want)
		}
	}
	for name, value := range map[string]any{
		"ncclSuccess": success, "ncclInProgress": inProgress, "ncclFloat32": float, "ncclSum": sum,
		"NCCL_UNIQUE_ID_BYTES": reflect.TypeFor[id]().Size(), "NCCL_VERSION_CODE": lib.Version,
	} {
		if !regexp.MustCompile(fmt.Sprintf(`\b%s[ =]+%d\b`, name, value)).MatchString(header) {
			t.Errorf("the header does not have %s as %d", name, value)
		}
	}
	for _, want := range []string{"typedefstruct{charinternal[NCCL_UNIQUE_ID_BYTES];}ncclUniqueId;", "typedefstructncclComm*ncclComm_t;"} {
		if !strings.Contains(bare, want) {
			t.Errorf("the header lacks %s", want)
		}
	}
}

func TestTheRealLibraryExplainsAWrongCall(t *testing.T) {
	lib, _ := realLibrary(t)
	var state status
	err := lib.check("answer", lib.asyncError(0, &state))
	if text := fmt.Sprint(err); !strings.Contains(text, "invalid argument") || !strings.Contains(text, "comm argument is NULL") {
		t.Errorf("a call without a communicator gave %v", err)
	}
}
