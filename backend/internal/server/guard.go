package server

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// nonceHeader carries the response's style nonce from the guard to the templates. The editor needs it for the style
// sheet that it writes.
const nonceHeader = "X-Style-Nonce"

// ServeHTTP is the guard. No route is reached any other way.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	nonce := rand.Text()
	for name, value := range map[string]string{
		"Content-Security-Policy": "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'nonce-" + nonce +
			"'; img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
		"Cache-Control":                "no-store",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy":              "same-origin",
		"X-Content-Type-Options":       "nosniff",
		"X-Frame-Options":              "DENY",
		nonceHeader:                    nonce,
	} {
		w.Header().Set(name, value)
	}
	switch {
	case !s.knowsHost(r.Host):
		s.refuse(w, r, problem{http.StatusForbidden, "Unknown host", fmt.Sprintf(
			"Pith does not answer to the name %q. If that is its address, start it with --url and the address.", r.Host)})
	case !s.knowsOrigin(r):
		s.refuse(w, r, problem{http.StatusForbidden, "Request from another site",
			"Pith answers only its own pages. If it is behind a proxy, start it with --url and the public address."})
	case s.student != nil:
		s.serveStudent(w, r)
	case strings.HasPrefix(r.URL.Path, s.options.BasePath+sharedPath):
		s.serveReader(w, r)
	case r.URL.Path == s.options.BasePath+healthPath || s.authenticate(w, r, s.key.Load()):
		s.mux.ServeHTTP(w, r)
	default:
		s.askForToken(w, r)
	}
}

// askForToken gives one answer for a whole class, so that it does not tell who is in it.
func (s *Server) askForToken(w http.ResponseWriter, r *http.Request) {
	p := problem{http.StatusUnauthorized, "This workbench needs its token",
		"Open the address that pith serve printed, or paste the token from the end of that address."}
	if s.options.Class != nil {
		p.Title, p.Text = "This page needs your private link",
			"Open the whole link that you were given. If that brings you here, it has been revoked: ask your instructor for a new one."
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	s.refuse(w, r, p)
}

// key is a token, for as long as it holds.
type key struct {
	// digest is empty if there is no token.
	digest string
	valid  context.Context
	revoke context.CancelFunc
}

// SetToken replaces the token. If it is empty, no token is right. A student's requests and sockets that came with the
// old one end.
func (s *Server) SetToken(token string) {
	k := &key{}
	if k.valid, k.revoke = context.WithCancel(context.Background()); token != "" {
		k.digest = digest(token)
	}
	if old := s.key.Swap(k); old != nil {
		old.revoke()
	}
}

// knowsHost stops DNS rebinding, in which another site points a name of its own at this machine. Any port will do,
// so that tunnels work.
func (s *Server) knowsHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	same := func(known string) bool { return strings.EqualFold(known, name) }
	if address, err := netip.ParseAddr(name); err == nil && (address.IsLoopback() || s.options.Remote) {
		return true
	}
	public := s.options.PublicURL
	return same("localhost") || slices.ContainsFunc(s.options.Hosts, same) || public != nil && same(public.Hostname())
}

// knowsOrigin stops another site's pages from acting with the cookie. Browsers send an Origin with every socket and
// every POST, so a request without one changes nothing or comes from a program that holds the token.
func (s *Server) knowsOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	own := []string{"", "http://" + r.Host, "https://" + r.Host}
	if public := s.options.PublicURL; public != nil {
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[public.Scheme]
		own = append(own, public.Scheme+"://"+strings.TrimSuffix(public.Host, defaultPort))
	}
	return slices.ContainsFunc(own, func(known string) bool { return strings.EqualFold(known, origin) })
}

// authenticate reports whether a request has the token or the cookie, and gives the cookie for the token.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request, k *key) bool {
	want := k.digest
	matches := func(got string) bool { return want != "" && subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1 }
	// Browsers share cookies between ports, so each port has a name of its own. The servers of a class differ in Path.
	name := "pith-" + (&url.URL{Host: r.Host}).Port()

	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if matches(digest(r.URL.Query().Get("token"))) || strings.EqualFold(scheme, "Bearer") && matches(digest(bearer)) {
		public := s.options.PublicURL
		http.SetCookie(w, &http.Cookie{
			Name: name, Value: want, Path: s.options.BasePath + "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
			Secure: public != nil && public.Scheme == "https" &&
				(strings.EqualFold(r.Host, public.Host) || r.Header.Get("X-Forwarded-Proto") == "https"),
		})
		return true
	}
	return slices.ContainsFunc(r.CookiesNamed(name), func(c *http.Cookie) bool { return matches(c.Value) })
}

// digest gives every token one length to compare, and a form that a cookie can hold.
func digest(token string) string {
	sum := sha256.Sum256([]byte("pith token " + token))
	return hex.EncodeToString(sum[:])
}
