package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"pith/backend/internal/download"
)

// client talks to the hub.
type client struct {
	Options
	origin download.Origin
	token  string
}

func newClient(o Options) (*client, error) {
	origin, err := download.OriginOf("HF_ENDPOINT", "https://huggingface.co")
	if err != nil {
		return nil, err
	}
	o.Offline = o.Offline || slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE")))
	return &client{o, origin, strings.TrimSpace(os.Getenv("HF_TOKEN"))}, nil
}

// RoundTrip adds the token to requests for the hub itself. Large files redirect to other hosts, which must not see it.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.token != "" && c.origin.Serves(request.URL) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// ask requests an escaped path of the hub, from a byte on. A HEAD request follows no redirect that leaves the hub,
// because it is the hub's own answer that has the checksum.
func (c *client) ask(ctx context.Context, method, path string, from int64) (*http.Response, error) {
	if c.Offline {
		return nil, errors.New("it is not in the cache, and Pith is offline; unset HF_HUB_OFFLINE if it is set, and run the cell again")
	}
	client := &http.Client{Transport: c, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if method == http.MethodHead && (!c.origin.Serves(next.URL) || next.Response.Header.Get(linkedTag) != "") {
			return http.ErrUseLastResponse
		}
		return c.origin.CheckRedirect(next, before)
	}}
	response, err := download.Ask(ctx, client, method, c.origin.At(path), from)
	if errors.Is(err, download.ErrForeignHost) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.origin.Address.Redacted(), err)
	}
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, fmt.Errorf("%w: it answered %s; try again later", ErrUnreachable, response.Status)
	}
	return nil, fmt.Errorf("the hub answered %s; check the name, and for a private or gated repository set HF_TOKEN", response.Status)
}

// ErrUnreachable is in the error of a request that the hub did not answer, or was too busy for.
var ErrUnreachable = errors.New("the hub cannot be reached")

func (c *client) text(ctx context.Context, path string) ([]byte, error) {
	const longest = 32 << 20
	response, err := c.ask(ctx, http.MethodGet, path, 0)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, longest))
}
