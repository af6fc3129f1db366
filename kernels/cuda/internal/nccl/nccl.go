// Package nccl moves float32 values between the GPUs of a group's ranks, through NVIDIA's NCCL 2.
//
// NCCL's calls and kernels wait for the other ranks without any limit. So a Comm is made beside a vote among the ranks
// (join.go), and is then watched by a goroutine that can abort it (comm.go).
package nccl

import (
	"fmt"
	"os"

	"pith/kernels/cuda/internal/library"
)

// settings keep NCCL from talking to other ranks while a graph is recorded, where one that has run out of memory would
// leave them waiting. It then connects the ranks when the Comm is made, and registers no buffers with them.
var settings = map[string]string{"NCCL_RUNTIME_CONNECT": "0", "NCCL_GRAPH_REGISTER": "0"}

// init makes the settings before Open MPI has threads that read the environment. The user's own values win.
func init() {
	for name, value := range settings {
		if os.Getenv(name) == "" {
			_ = os.Setenv(name, value) // fails only for a malformed name
		}
	}
}

// The values of nccl.h.
const (
	success    status   = 0   // ncclSuccess
	inProgress status   = 7   // ncclInProgress
	float      dataType = 7   // ncclFloat32
	sum        operator = 0   // ncclSum
	idBytes             = 128 // NCCL_UNIQUE_ID_BYTES
)

// The types of nccl.h.
type (
	status   int32
	dataType int32
	operator int32
	handle   uintptr
	// id names a communicator that is being made. It is passed by value.
	id struct{ bytes [idBytes]byte }
	// Address is a place in the GPU's memory.
	Address uintptr
	// Stream is a CUstream.
	Stream uintptr
)

// Library is a loaded NCCL.
type Library struct {
	Path string
	// Version reads 22703 for 2.27.3.
	Version int32

	version    func(code *int32) status
	describe   func(s status) string
	lastError  func(comm handle) string
	newID      func(name *id) status
	initRank   func(comm *handle, ranks int32, name id, rank int32) status
	asyncError func(comm handle, s *status) status
	abort      func(comm handle) status
	destroy    func(comm handle) status
	allReduce  func(from, to Address, count uint64, t dataType, how operator, comm handle, s Stream) status
	allGather  func(from, to Address, count uint64, t dataType, comm handle, s Stream) status
	reduce     func(from, to Address, count uint64, t dataType, how operator, root int32, comm handle, s Stream) status
	broadcast  func(from, to Address, count uint64, t dataType, root int32, comm handle, s Stream) status
}

func (l *Library) functions() map[string]any {
	return map[string]any{
		"ncclGetVersion": &l.version, "ncclGetErrorString": &l.describe, "ncclGetLastError": &l.lastError,
		"ncclGetUniqueId": &l.newID, "ncclCommInitRank": &l.initRank, "ncclCommGetAsyncError": &l.asyncError,
		"ncclCommAbort": &l.abort, "ncclCommDestroy": &l.destroy,
		"ncclAllReduce": &l.allReduce, "ncclAllGather": &l.allGather, "ncclReduce": &l.reduce, "ncclBroadcast": &l.broadcast,
	}
}

// Find loads the installed NCCL.
func Find() (*Library, error) {
	lib, err := library.Find("libnccl.so.2")
	if err != nil {
		return nil, err
	}
	return New(lib)
}

// New binds a loaded libnccl.
func New(lib *library.Library) (*Library, error) {
	l := new(Library)
	if err := lib.Bind(l.functions()); err != nil {
		return nil, err
	}
	l.Path = lib.Path
	return l, l.check("tell its version", l.version(&l.Version))
}

func (l *Library) String() string {
	return fmt.Sprintf("%d.%d.%d, %s", l.Version/10000, l.Version/100%100, l.Version%100, l.Path)
}

// check explains a status. Its own text says little, so NCCL's last warning is added.
func (l *Library) check(action string, s status) error {
	switch s {
	case success:
		return nil
	case inProgress: // Work that is put on a stream later would miss the graph.
		return fmt.Errorf("NCCL cannot %s, since it has been told not to block; unset NCCL_COMM_BLOCKING", action)
	}
	if warning := l.lastError(0); warning != "" {
		return fmt.Errorf("NCCL cannot %s: %s; its last warning was %q", action, l.describe(s), warning)
	}
	return fmt.Errorf("NCCL cannot %s: %s", action, l.describe(s))
}
