package download

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

// hostsVariable lists further hosts that the operator allows.
const hostsVariable = "PITH_DOWNLOAD_HOSTS"

// knownHosts are where the publishers of data and models redirect to. A leading dot stands for any subdomain. Whole
// clouds are not listed, since anybody can rent a name there.
var knownHosts = []string{"huggingface.co", ".huggingface.co", "hf.co", ".hf.co", "cave.cs.toronto.edu", "fast-ai-imageclas.s3.amazonaws.com"}

// ErrForeignHost is in the error of a download that was redirected to a host that is not allowed.
var ErrForeignHost = errors.New("which is not a known host of data or models")

// Origin is where downloads start: an address in Pith's source, or the operator's mirror. No cell can name one.
type Origin struct {
	Address *url.URL
	Mirror  bool
}

// OriginOf returns the mirror that an environment variable names, or else the publisher.
func OriginOf(variable, publisher string) (Origin, error) {
	address, err := url.Parse(cmp.Or(os.Getenv(variable), publisher))
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return Origin{}, fmt.Errorf("%s must be an address that starts with https:// or http://", variable)
	}
	own, err := url.Parse(publisher)
	return Origin{address, err != nil || !sameServer(own, address)}, nil
}

// At returns the address of an escaped path below the origin.
func (o Origin) At(path string) string {
	return strings.TrimRight(o.Address.String(), "/") + "/" + path
}

// Serves reports whether an address is on the origin's own server, which alone may see its token.
func (o Origin) Serves(address *url.URL) bool { return sameServer(o.Address, address) }

func sameServer(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

func isSecure(address *url.URL) bool {
	return address.Scheme == "https" && cmp.Or(address.Port(), "443") == "443"
}

// secured reports whether b is the HTTPS server of the host of a.
func secured(a, b *url.URL) bool { return isSecure(b) && strings.EqualFold(a.Hostname(), b.Hostname()) }

// CheckRedirect is for an http.Client. It lets a download stay on the server that it has reached, or go to a known
// host or one that the operator lists. A mirror may also name its own storage, unless the operator keeps a list.
func (o Origin) CheckRedirect(next *http.Request, before []*http.Request) error {
	const most = 10
	from, to := before[len(before)-1].URL, next.URL
	listed := strings.Fields(strings.ReplaceAll(strings.ToLower(os.Getenv(hostsVariable)), ",", " "))
	next.Header.Del("Referer") // A signed address is a secret too.
	switch {
	case len(before) >= most:
		return errors.New("it redirects without end")
	case o.Serves(to), sameServer(from, to), secured(from, to):
	case isSecure(to) && among(knownHosts, to.Hostname()), among(listed, to.Hostname()), among(listed, to.Host):
	case o.Mirror && len(listed) == 0 && (o.Serves(from) || secured(o.Address, from)):
	default:
		return fmt.Errorf("it redirects to %q, %w; whoever runs Pith can allow it in %s", to.Scheme+"://"+to.Host, ErrForeignHost, hostsVariable)
	}
	return nil
}

func among(hosts []string, name string) bool {
	name = strings.ToLower(name)
	return !strings.Contains(name, "%") && slices.ContainsFunc(hosts, func(host string) bool { // An IPv6 zone could end in anything.
		return name == host || host[0] == '.' && strings.HasSuffix(name, host)
	})
}
