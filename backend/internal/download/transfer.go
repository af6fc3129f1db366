package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// patience is how long a server may stay silent.
var patience = time.Minute

// Ask requests an address from a byte onwards. It gives up on a server that falls silent, in the body too.
func Ask(ctx context.Context, client *http.Client, method, address string, from int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	// Without this, the client unpacks a file that a server labels as gzip-encoded, and its size and checksum change.
	request.Header.Set("Accept-Encoding", "identity")
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server sent nothing for %v", patience)) })
	stop := func() { silence.Stop(); cancel(nil) }
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		stop()
		return nil, errors.Unwrap(err) // the wrapper repeats the address, which may be a signed one
	}
	response.Body = watchedBody{response.Body, silence, stop}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	silence *time.Timer
	stop    func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.silence.Reset(patience)
	return b.ReadCloser.Read(p)
}

func (b watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

// Extend adds the answer to an Ask to a partial file that has the bytes before it, and closes the answer. It stops
// one byte past the limit, which is enough to fail any check. progress hears how many bytes the file has.
func Extend(partial string, have, limit int64, response *http.Response, progress func(have int64)) error {
	const step = 1 << 18
	defer response.Body.Close()
	mode := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	switch status := response.StatusCode; {
	case status == http.StatusOK: // the server sends all of it
		mode, have = mode|os.O_TRUNC, 0
	case status == http.StatusRequestedRangeNotSatisfiable && have > 0: // there is no more
		return nil
	case status != http.StatusPartialContent || !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", have)):
		return fmt.Errorf("the server answered %s", response.Status)
	}
	file, err := os.OpenFile(partial, mode, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	for body := io.LimitReader(response.Body, limit+1-have); ; {
		n, err := io.CopyN(file, body, step)
		have += n
		progress(have)
		if errors.Is(err, io.EOF) {
			return file.Sync()
		} else if err != nil {
			return fmt.Errorf("it broke off after %d bytes, and the next attempt will continue from there: %w", have, err)
		}
	}
}
