package ranks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"pith/backend/internal/link"
	"pith/backend/internal/mpi"
	"pith/backend/internal/runner"
)

// Team owns a job of ranks. They end when it is closed, or when this process dies.
type Team struct {
	// Socket is where the front takes jobs.
	Socket string

	// command is the front, or the mpirun that started it. printed takes mpirun's output.
	command *exec.Cmd
	printed *os.File
	exited  chan struct{}
	front   *link.Conn
	// ended is closed when the front has gone, or has given a cause.
	ended chan struct{}
	cause string
}

// Lead starts the process of rank 0, which joins those that a launcher started beside this one.
func Lead(ctx context.Context, o Options) (*Team, error) {
	return start(ctx, func(t *Team, program string) (*exec.Cmd, error) {
		o.Socket = t.Socket
		command := exec.Command(program, o.Command(program)[1:]...)
		command.Stdout, command.Stderr = os.Stderr, os.Stderr
		return command, nil
	})
}

// Launch starts ranks through mpirun. Each host must have this program at the same path.
func Launch(ctx context.Context, hosts []Host, o Options) (*Team, error) {
	return start(ctx, func(t *Team, program string) (*exec.Cmd, error) {
		o.Relayed = true
		var programs []mpi.Program
		for _, host := range hosts {
			if err := CheckHost(host.Name); err != nil {
				return nil, err
			}
			programs = append(programs, mpi.Program{Host: host.Name, Ranks: host.Devices, Args: o.Command(program)})
		}
		o.Socket = t.Socket
		programs = append(programs, mpi.Program{Host: ThisMachine, Ranks: 1, Args: o.Command(program)})
		command, err := mpi.Mpirun(programs, silenceVariable, mpi.LibraryVariable, "PITH_CPU", "PITH_DATA_CACHE_GB")
		if err != nil {
			return nil, err
		}
		if t.printed, err = os.CreateTemp("", "pith-mpirun"); err != nil {
			return nil, err
		}
		command.Stdout, command.Stderr = t.printed, t.printed
		return command, os.Remove(t.printed.Name())
	})
}

// start returns once the ranks have opened their devices.
func start(ctx context.Context, command func(t *Team, program string) (*exec.Cmd, error)) (*Team, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	t := &Team{exited: make(chan struct{}), ended: make(chan struct{})}
	if t.Socket, err = newSocketPath(); err != nil {
		return nil, err
	}
	if t.command, err = command(t, program); err == nil {
		err = t.command.Start()
	}
	if err != nil {
		t.tidy()
		return nil, err
	}
	go func() {
		_ = t.command.Wait() // Its state says as much.
		close(t.exited)
	}()
	ready := make(chan struct{})
	go t.listen(ready)
	select {
	case <-ready:
		return t, nil
	case <-t.ended:
		err = t.Err()
		t.Close()
		return nil, err
	case <-ctx.Done():
		_ = t.command.Process.Signal(syscall.SIGTERM) // Both at once, in case this process is about to end.
		t.tidy()
		go t.end(Linger) // A second signal would make mpirun exit without tidying up.
		return nil, ctx.Err()
	}
}

// newSocketPath makes a folder that only this user can enter. The path of a socket has room for about 100 bytes.
func newSocketPath() (string, error) {
	parent := os.TempDir()
	if len(parent) > 70 || !filepath.IsAbs(parent) {
		parent = "/tmp"
	}
	folder, err := os.MkdirTemp(parent, "pith-ranks")
	return filepath.Join(folder, "jobs"), err
}

// listen connects to the front as soon as there is one, and hears what it has to say.
func (t *Team) listen(ready chan<- struct{}) {
	defer close(t.ended)
	for t.front == nil {
		select {
		case <-t.exited:
			return
		case <-time.After(10 * time.Millisecond):
		}
		if socket, err := dial(t.Socket); err == nil {
			if t.front, err = link.Over(socket); err != nil {
				t.cause = err.Error()
				return
			}
		}
	}
	if t.front.Receive(&t.cause) == nil && t.cause == "" {
		close(ready)
		_ = t.front.Receive(&t.cause) // Without a cause, Err asks the process.
	}
}

func dial(path string) (*net.UnixConn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
}

// Ended is closed if the ranks end.
func (t *Team) Ended() <-chan struct{} { return t.ended }

// killed matches what mpirun says of a process that died.
var killed = regexp.MustCompile(`process rank (\d+) with PID \d+ on node (\S+) exited on (signal \d+(?: \([^)]*\))?)`)

// Err waits for the ranks to end, and says why they did.
func (t *Team) Err() error {
	if <-t.ended; t.cause != "" {
		return errors.New(t.cause)
	}
	t.await(Linger)
	if t.printed == nil {
		return fmt.Errorf("rank 0 was lost (%v)", t.command.ProcessState)
	}
	text, _ := io.ReadAll(io.NewSectionReader(t.printed, 0, 1<<20))
	rules := regexp.MustCompile(`-{10,}`)
	printed := strings.Join(strings.Fields(rules.ReplaceAllString(string(text), " ")), " ")
	if found := killed.FindStringSubmatch(printed); found != nil {
		return fmt.Errorf("rank %s on %s was lost: it ended on %s", found[1], found[2], found[3])
	}
	return fmt.Errorf("mpirun ended (%v): %s", t.command.ProcessState, strings.ToValidUTF8(printed[:min(len(printed), 2000)], ""))
}

// await gives the command some time to exit, and then ends it. mpirun passes the first signal on to its ranks.
func (t *Team) await(patience time.Duration) {
	select {
	case <-t.exited:
		return
	case <-time.After(patience):
		_ = t.command.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	}
	select {
	case <-t.exited:
	case <-time.After(Linger):
		kill(t.command.Process)
		<-t.exited
	}
}

// Close ends the ranks, and waits for them.
func (t *Team) Close() {
	select {
	case <-t.ended:
		t.end(Linger / 5)
		if t.printed == nil {
			outliveLauncher()
		}
	default:
		t.front.Close()
		t.end(patience)
	}
}

func (t *Team) end(patience time.Duration) {
	t.await(patience)
	if <-t.ended; t.front != nil {
		t.front.Close()
	}
	t.tidy()
}

// tidy removes what a front that was killed leaves behind.
func (t *Team) tidy() {
	_ = os.RemoveAll(filepath.Dir(t.Socket))
	if t.printed != nil {
		_ = t.printed.Close() // It has no name, so nothing is lost.
	}
}

// Runner returns a runner that sends the team jobs. Closing it leaves the team as it is.
func (t *Team) Runner() (runner.Runner, error) {
	return connect(t.Socket, func() error { return fmt.Errorf("%w%s", t.Err(), resumeAdvice) })
}

// Connect is Runner for a team that another process owns.
func Connect(socket string) (runner.Runner, error) {
	return connect(socket, func() error { return errors.New("rank 0 has ended" + resumeAdvice) })
}

func connect(path string, cause func() error) (runner.Runner, error) {
	return runner.Connect(func() (runner.Line, error) {
		socket, err := dial(path)
		if err != nil {
			return nil, cause()
		}
		conn, err := link.Over(socket)
		return line{conn, cause}, err
	})
}

// line is a connection to the front.
type line struct {
	*link.Conn
	cause func() error
}

func (l line) Cause() error {
	l.Close()
	return l.cause()
}
