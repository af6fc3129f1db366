package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
	"unsafe"
)

// LibraryVariable names the environment variable that may hold the path of Open MPI's library.
const LibraryVariable = "PITH_MPI_LIBRARY"

// Remedy says how to get Open MPI.
const Remedy = "install Open MPI 4 or 5 (Debian's openmpi-bin, or conda-forge's openmpi) on every machine, and put its mpirun on PATH"

// These are from Open MPI's mpi.h, and the same in versions 4 and 5.
const (
	threadSerialized = 2
	anySource        = ^uintptr(0)
	textBytes        = 256 // of a version and of an error
)

type status struct {
	source int32
	_      [3]int32
	_      uintptr
}

// library holds the addresses of Open MPI's functions, and of the variables that are its handles. Other MPIs have other
// handles, so they cannot serve.
type library struct {
	path, version string

	initThread, finalize, setErrhandler, errorString uintptr
	rank, size, split                                uintptr
	iallreduce, ireduce, ibcast, iallgather, test    uintptr
	isend, requestFree, iprobe, recv                 uintptr
	world, float, byte, sum, errorsReturn            uintptr
	// usleep is the C library's. Go cannot sleep for less than a millisecond.
	usleep uintptr
}

// Find returns the version and the file of the Open MPI that Join would use.
func Find() (version, path string, err error) {
	lib, err := load()
	if err != nil {
		return "", "", err
	}
	return lib.version, lib.path, nil
}

var load = sync.OnceValues(func() (*library, error) {
	var first error
	for _, path := range candidates() {
		lib, err := open(path)
		if err == nil {
			return lib, nil
		} else if first == nil {
			first = err
		}
	}
	return nil, fmt.Errorf("cannot load Open MPI: %w", first)
})

// candidates lists the files to try. The library must be of the same installation as the launcher, so the one beside
// mpirun comes before the loader's.
func candidates() (paths []string) {
	if path := os.Getenv(LibraryVariable); path != "" {
		return []string{path}
	}
	name := "libmpi.so.40"
	if runtime.GOOS == "darwin" {
		name = "libmpi.40.dylib"
	}
	if mpirun, err := exec.LookPath("mpirun"); err == nil && filepath.IsAbs(mpirun) {
		resolved, _ := filepath.EvalSymlinks(mpirun)
		for _, program := range []string{mpirun, resolved} {
			for _, folder := range []string{"lib", "lib64"} {
				path := filepath.Join(filepath.Dir(filepath.Dir(program)), folder, name)
				if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
					paths = append(paths, path)
				}
			}
		}
	}
	return append(paths, name)
}

func open(path string) (*library, error) {
	symbol, err := openLibrary(path)
	if err != nil {
		return nil, err
	}
	l := &library{path: path}
	var getVersion uintptr
	for name, address := range map[string]*uintptr{
		"MPI_Init_thread": &l.initThread, "MPI_Finalize": &l.finalize, "MPI_Comm_set_errhandler": &l.setErrhandler,
		"MPI_Error_string": &l.errorString, "MPI_Get_library_version": &getVersion,
		"MPI_Comm_rank": &l.rank, "MPI_Comm_size": &l.size, "MPI_Comm_split": &l.split,
		"MPI_Iallreduce": &l.iallreduce, "MPI_Ireduce": &l.ireduce, "MPI_Ibcast": &l.ibcast, "MPI_Iallgather": &l.iallgather, "MPI_Test": &l.test,
		"MPI_Isend": &l.isend, "MPI_Request_free": &l.requestFree, "MPI_Iprobe": &l.iprobe, "MPI_Recv": &l.recv,
		"ompi_mpi_comm_world": &l.world, "ompi_mpi_float": &l.float, "ompi_mpi_byte": &l.byte,
		"ompi_mpi_op_sum": &l.sum, "ompi_mpi_errors_return": &l.errorsReturn,
		"usleep": &l.usleep,
	} {
		if *address = symbol(name); *address == 0 {
			return nil, fmt.Errorf("%s is not Open MPI's library", path)
		}
	}
	text, length := make([]byte, textBytes+1), int32(0)
	invoke(getVersion, uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&length)))
	l.version, _, _ = strings.Cut(cString(text), ",")
	var major int
	if _, err := fmt.Sscanf(l.version, "Open MPI v%d", &major); err == nil && major < 4 {
		return nil, fmt.Errorf("%s is %s, which is too old", path, l.version)
	}
	return l, nil
}

func cString(text []byte) string { return string(text[:bytes.IndexByte(text, 0)]) }

// call calls a function of MPI.
//
//go:uintptrescapes
func (l *library) call(function uintptr, args ...uintptr) error {
	code := invoke(function, args...)
	if code == 0 {
		return nil
	}
	text, length := make([]byte, textBytes+1), int32(0)
	invoke(l.errorString, uintptr(code), uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&length)))
	return errors.New("an exchange among the ranks failed: " + cString(text))
}

func (l *library) sleep(d time.Duration) { invoke(l.usleep, uintptr(d.Microseconds())) }
