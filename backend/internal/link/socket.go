package link

import (
	"errors"
	"net"
)

// Over makes a link of a Unix socket, which it takes over, for processes that cannot inherit pipes from each other. It
// fails if the other end is another build.
func Over(socket *net.UnixConn) (*Conn, error) {
	file, err := socket.File()
	if err := errors.Join(err, socket.Close()); err != nil {
		return nil, err
	}
	c := newConn(file, file)
	theirs, err := c.greet()
	if err == nil && theirs != Build {
		err = errors.New("pith was replaced by build " + theirs + " while build " + Build + " was running; start it again")
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends a link that Over made.
func (c *Conn) Close() { _ = c.out.Close() } // fails only if it is closed already
