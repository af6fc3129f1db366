//go:build unix

package system

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// The first descriptors after the standard three.
const childReads, childWrites = 3, 4

// detach gives a command a process group of its own, so that Ctrl-C in a terminal reaches only its parent.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// PassPipes arranges for a command to inherit two pipes, and not to hear Ctrl-C. It returns a word, never empty, with
// which the child finds them.
func PassPipes(command *exec.Cmd, in, out *os.File) (word string, err error) {
	detach(command)
	wakeWhenOrphaned(command.SysProcAttr)
	command.ExtraFiles = []*os.File{in, out}
	return "1", nil
}

// InheritedPipes returns the pipes that the parent passed. A child of this process does not inherit them in turn, or
// the parent would not see this one die.
func InheritedPipes(string) (in, out *os.File, err error) {
	syscall.CloseOnExec(childReads)
	syscall.CloseOnExec(childWrites)
	return os.NewFile(childReads, "link in"), os.NewFile(childWrites, "link out"), nil
}

// Browse opens an address in the user's browser, if there is a desktop. It may wait until the browser ends.
func Browse(address string) error {
	opener := "xdg-open"
	switch {
	case runtime.GOOS == "darwin":
		opener = "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY")+os.Getenv("BROWSER") == "":
		return nil
	}
	browser := exec.Command(opener, address)
	detach(browser)
	return browser.Run()
}

// PortTaken reports whether listening failed in a way that another port may not.
func PortTaken(err error) bool { return errors.Is(err, syscall.EADDRINUSE) }

// EnableEscapes makes a terminal obey escape sequences, and reports whether it will.
func EnableEscapes(*os.File) bool { return true }
