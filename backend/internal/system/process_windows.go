package system

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// PassPipes names the pipes by their handles, which keep their numbers in the child. The child has no console, so it
// also outlives the closing of the parent's window for long enough to save a checkpoint.
func PassPipes(command *exec.Cmd, in, out *os.File) (word string, err error) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
	for _, pipe := range []*os.File{in, out} {
		if err := windows.SetHandleInformation(windows.Handle(pipe.Fd()), windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT); err != nil {
			return "", err
		}
		command.SysProcAttr.AdditionalInheritedHandles = append(command.SysProcAttr.AdditionalInheritedHandles, syscall.Handle(pipe.Fd()))
	}
	return fmt.Sprint(in.Fd(), " ", out.Fd()), nil
}

// InheritedPipes need not hide them from further children, to which Go passes only the handles that it is told to.
func InheritedPipes(word string) (in, out *os.File, err error) {
	var reads, writes uintptr
	if _, err := fmt.Sscan(word, &reads, &writes); err != nil {
		return nil, nil, fmt.Errorf("%q does not name two pipes: %w", word, err)
	}
	return os.NewFile(reads, "link in"), os.NewFile(writes, "link out"), nil
}

// Browse goes through no command interpreter, which would give the address's punctuation a meaning.
func Browse(address string) error {
	wide, err := windows.UTF16PtrFromString(address)
	if err != nil {
		return err
	}
	return windows.ShellExecute(0, nil, wide, nil, nil, windows.SW_SHOWNORMAL)
}

// PortTaken counts a refusal too, since Hyper-V reserves whole ranges of ports.
func PortTaken(err error) bool {
	return errors.Is(err, windows.WSAEADDRINUSE) || errors.Is(err, windows.WSAEACCES)
}

// EnableEscapes is needed by the older console, which otherwise prints them.
func EnableEscapes(terminal *os.File) bool {
	var mode uint32
	console := windows.Handle(terminal.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
