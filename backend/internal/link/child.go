package link

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"pith/backend/internal/system"
)

// grace is how long a child has to exit by itself once its link is closed.
const grace = 3 * time.Second

// Child is a process started by Start, with the link to it.
type Child struct {
	*Conn
	command *exec.Cmd
	printed *excerpt
	exited  chan struct{}
	exit    error // how it ended, once exited is closed
}

// Start runs a program that calls Parent, and waits for it to do so. The child has a process group of its own, so
// Ctrl-C in a terminal reaches only the parent.
func Start(path string, args ...string) (*Child, error) { return StartNice(0, path, args...) }

// forking lets one child be started at a time. Until it runs its program, the Go runtime has a processor less.
var forking sync.Mutex

// StartNice is Start with a lower priority, as the command nice gives, from before the program's costly first moments.
func StartNice(niceness int, path string, args ...string) (*Child, error) {
	childIn, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	in, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, childIn.Close(), out.Close())
	}
	c := &Child{Conn: newConn(in, out), command: exec.Command(path, args...), printed: &excerpt{}, exited: make(chan struct{})}
	c.command.Stdout, c.command.Stderr = c.printed, c.printed
	c.command.WaitDelay = time.Second
	word, err := system.PassPipes(c.command, childIn, childOut)
	if err == nil {
		c.command.Env = append(os.Environ(), startedVariable+"="+word)
		forking.Lock()
		if err = c.command.Start(); err == nil && niceness > 0 {
			system.Nice(c.command.Process, niceness)
		}
		forking.Unlock()
	}
	if err := errors.Join(err, childIn.Close(), childOut.Close()); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	go func() {
		c.exit = c.command.Wait()
		close(c.exited)
	}()

	theirs, err := c.greet()
	if err != nil {
		return nil, c.Cause()
	}
	if theirs != Build {
		c.Close()
		return nil, fmt.Errorf("%s is build %s, but this program is build %s; install them together, and start Pith again", path, theirs, Build)
	}
	return c, nil
}

// Pid returns the child's process number.
func (c *Child) Pid() int { return c.command.Process.Pid }

// Exited returns a channel that is closed when the child has ended.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// Rest keeps the child off the processors, or lets it back on.
func (c *Child) Rest(rest bool) { system.Rest(c.command.Process, rest) }

// Kill ends the child at once.
func (c *Child) Kill() {
	_ = c.command.Process.Kill() // fails only if it has ended already
}

// Close ends the link and waits for the child, which is killed if it does not exit soon. It may be called again.
func (c *Child) Close() {
	_ = c.out.Close() // fails only if it is closed already
	select {
	case <-c.exited:
	case <-time.After(grace):
		c.Kill()
		<-c.exited
	}
	_ = c.in.Close()
}

// Cause closes a link on which Send or Receive has failed, and says how the child ended and what it printed.
func (c *Child) Cause() error {
	c.Close()
	how := "exit status 0"
	if c.exit != nil {
		how = c.exit.Error()
	}
	message := fmt.Sprintf("%s ended (%s)", filepath.Base(c.command.Path), how)
	if printed := c.printed.String(); printed != "" {
		message += ": " + printed
	}
	return errors.New(message)
}

// excerpt keeps the start of what a child prints. A dying program names the cause first, and the stack after it.
type excerpt struct {
	mu   sync.Mutex
	text []byte
}

func (e *excerpt) Write(p []byte) (int, error) {
	const limit = 2000
	e.mu.Lock()
	defer e.mu.Unlock()
	e.text = append(e.text, p[:min(len(p), limit-len(e.text))]...)
	return len(p), nil
}

func (e *excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(e.text), ""))
}
