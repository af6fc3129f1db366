// Package link joins one of Pith's processes to a child that it starts: the server to a worker, and a worker to
// pith-cuda.
//
// Messages are gob values on a pair of pipes of their own, so nothing that a library prints can corrupt them. gob
// is safe here because each side first proves that it is the same build.
package link

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"sync"

	"pith/backend/internal/system"
)

// Build identifies the source that the program was built from. The Makefile sets it.
var Build = "development"

// startedVariable, in the child's environment, leads it to its pipes.
const startedVariable = "PITH_LINK"

// Conn is one end of a link. Send may be called from several goroutines, and Receive from one.
type Conn struct {
	in, out *os.File
	decoder *gob.Decoder

	sending sync.Mutex
	encoder *gob.Encoder
}

func newConn(in, out *os.File) *Conn {
	return &Conn{in: in, out: out, decoder: gob.NewDecoder(bufio.NewReader(in)), encoder: gob.NewEncoder(out)}
}

// Send writes a message.
func (c *Conn) Send(message any) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.encoder.Encode(message)
}

// Receive reads the next message into a pointer to a zero value. It fails once the other process has gone, which
// is how a child learns that it should exit.
func (c *Conn) Receive(into any) error { return c.decoder.Decode(into) }

// greet trades builds with the other side.
func (c *Conn) greet() (theirs string, err error) {
	if err := c.Send(Build); err != nil {
		return "", err
	}
	err = c.Receive(&theirs)
	return theirs, err
}

// Parent returns the link to the process that started this one with Start.
func Parent() (*Conn, error) {
	word := os.Getenv(startedVariable)
	if word == "" {
		return nil, errors.New("this command is for Pith to start, not for use by hand")
	}
	if err := os.Unsetenv(startedVariable); err != nil {
		return nil, err
	}
	in, out, err := system.InheritedPipes(word)
	if err != nil {
		return nil, err
	}
	c := newConn(in, out)
	theirs, err := c.greet()
	if err == nil && theirs != Build {
		err = fmt.Errorf("started by build %s, but this is build %s", theirs, Build)
	}
	return c, err
}
