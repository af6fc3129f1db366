package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"pith/backend/internal/bundle"
	"pith/backend/internal/devices"
	"pith/backend/internal/server"
	"pith/backend/internal/system"
	"pith/backend/internal/worker"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/notebooks"
	"pith/static"
)

const (
	defaultAddress = "127.0.0.1:8765"
	// portsToTry is how many ports are tried, from the default upwards, when --addr is not given.
	portsToTry = 50
)

type serveFlags struct {
	sharedFlags
	several                                   rankFlags
	address, token, basePath, publicURL, open string
	noBrowser                                 bool
	class                                     classFlags
}

// site is what is served: one workbench, or a class and its instructor's workbench.
type site struct {
	handler interface {
		http.Handler
		io.Closer
	}
	workbench *server.Server
	// start is the path of the first page.
	start, token string
}

func serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve [FOLDER | BUNDLE.zip]",
		Short: "Serve a folder's notebooks or a bundle, and print the address to open",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return f.serve(command, append(args, ".")[0])
		},
	}
	f.register(command)
	f.several.register(command)
	flags := command.Flags()
	flags.StringVar(&f.address, "addr", "", "listen on `HOST:PORT` (default "+defaultAddress+", or the next free port)")
	flags.StringVar(&f.token, "token", "", "the `TOKEN` that browsers must give (default a new random one)")
	flags.BoolVar(&f.noBrowser, "no-browser", false, "do not open a browser")
	flags.StringVar(&f.basePath, "base-path", "", "serve every route under this `PATH`, for a proxy")
	flags.StringVar(&f.publicURL, "url", "", "the `URL` by which browsers reach Pith through a proxy")
	flags.StringVar(&f.open, "open", "", "open this `NOTEBOOK` of the folder, not the list")
	f.class.register(flags)
	return command
}

func (f *serveFlags) serve(command *cobra.Command, folder string) error {
	if info, err := os.Stat(folder); err == nil && !info.IsDir() && strings.EqualFold(filepath.Ext(folder), ".zip") {
		if f.workspace != "" {
			return usageError(errors.New("a bundle is a workspace of its own, so that its results enter no other store; leave --workspace out"))
		}
		opened, err := bundle.Open(folder, filepath.Dir(folder))
		if err != nil {
			return err
		}
		folder, f.workspace = opened.Folder, opened.Folder
		if _, err := os.Stat(filepath.Join(folder, opened.Notebook)); err == nil { // It may have been renamed since.
			f.open = cmp.Or(f.open, opened.Notebook)
		}
	}
	options, err := f.options(folder)
	if err = cmp.Or(err, f.class.check(command.Flags())); err != nil {
		return usageError(err)
	}
	if err := devices.Require(f.device); err != nil {
		return err
	}
	tries := 1
	if f.address == "" && f.class.roster == "" { // A class's links have the port in them.
		tries = portsToTry
	}
	listener, err := listen(cmp.Or(f.address, defaultAddress), tries)
	if err != nil {
		return err
	}
	defer listener.Close()
	bound := listener.Addr().(*net.TCPAddr)
	origin := f.admit(&options, bound)

	var served site
	if f.class.roster != "" {
		served, err = f.openClass(command, options, origin, bound)
	} else {
		served, err = openWorkbench(options)
	}
	if err != nil {
		return err
	}
	if name := f.notebookName(options.Folder); name != "" {
		if err := served.workbench.Open(name); err != nil {
			return errors.Join(usageError(fmt.Errorf("--open: %w", err)), served.handler.Close())
		}
		served.start = served.workbench.Link(name)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	address := origin + served.start + "?token=" + url.QueryEscape(served.token)
	fmt.Fprintf(command.OutOrStdout(), "Pith is serving %s. Press Ctrl-C to stop.\n\n    %s\n\n", options.Folder, address)
	if !served.workbench.PageBuilt() {
		fmt.Fprintln(command.ErrOrStderr(), "pith:", server.NotBuilt)
	}
	if options.Remote && !strings.HasPrefix(origin, "https:") {
		fmt.Fprintln(command.ErrOrStderr(), "pith: other machines can reach this address, and the token crosses the network unencrypted; an SSH tunnel or a TLS proxy is safer")
	}
	if !f.noBrowser {
		go func() { _ = system.Browse(address) }() // If that fails, the address has been printed.
	}

	web := &http.Server{Handler: served.handler, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() {
		stop() // A second Ctrl-C ends the program at once.
		web.Close()
	})
	if err = web.Serve(listener); errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	return errors.Join(err, served.handler.Close())
}

func openWorkbench(options server.Options) (site, error) {
	workbench, err := server.New(options)
	if err != nil {
		return site{}, err
	}
	return site{workbench, workbench, workbench.Link(""), options.Token}, nil
}

// options checks the flags.
func (f *serveFlags) options(folder string) (server.Options, error) {
	o := server.Options{
		Static: static.FS, Examples: notebooks.FS, Token: cmp.Or(f.token, strings.ToLower(rand.Text())), OneWorkspace: f.workspace != "",
		StartWorker: func(config worker.Config) (server.Worker, error) { return worker.Start(config) },
	}
	var err error
	if o.Folder, err = workspace.Folder(folder); err != nil {
		return o, fmt.Errorf("%w%s", err, pathAdvice(folder))
	}
	if o.Worker, err = f.config(o.Folder); err != nil {
		return o, err
	} else if o.Worker.Ranks, err = f.several.config(); err != nil {
		return o, err
	}
	if _, port, err := net.SplitHostPort(cmp.Or(f.address, defaultAddress)); err != nil || !isPort(port) {
		return o, fmt.Errorf("--addr %q is not a host and a port, such as %s", f.address, defaultAddress)
	}
	if o.BasePath, err = server.CleanBasePath(f.basePath); err != nil || f.publicURL == "" {
		return o, err
	}

	o.PublicURL, err = url.Parse(f.publicURL)
	if u := o.PublicURL; err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
		return o, fmt.Errorf("--url %q is not an address such as https://lab.example.org/pith", f.publicURL)
	}
	path, err := server.CleanBasePath(o.PublicURL.Path)
	if err == nil && path != "" && o.BasePath != "" && path != o.BasePath {
		err = fmt.Errorf("--url ends in %s, but --base-path is %s; make them the same, or leave one out", path, o.BasePath)
	}
	o.BasePath = cmp.Or(o.BasePath, path)
	return o, err
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// listen listens on an address, or on the next of some ports that is free.
func listen(address string, tries int) (net.Listener, error) {
	host, first, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(first)
	for try := 0; ; try++ {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port+try)))
		if err == nil {
			return listener, nil
		}
		if try+1 == tries || !system.PortTaken(err) {
			return nil, fmt.Errorf("%w; choose another address with --addr", err)
		}
	}
}

// admit tells the server the names that it has at the address it is bound to, and returns the origin to print.
func (f *serveFlags) admit(options *server.Options, bound *net.TCPAddr) string {
	host, _, _ := net.SplitHostPort(cmp.Or(f.address, defaultAddress))
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	options.Hosts, options.Remote = []string{host}, !bound.IP.IsLoopback()
	if machine, err := os.Hostname(); err == nil && options.Remote {
		options.Hosts = append(options.Hosts, machine)
	}
	if public := options.PublicURL; public != nil {
		return public.Scheme + "://" + public.Host
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(bound.Port))
}

// notebookName returns --open as a slash-separated path from the served folder.
func (f *serveFlags) notebookName(folder string) string {
	if f.open == "" {
		return ""
	}
	name := strings.TrimSuffix(f.open, notebook.Extension) + notebook.Extension
	if relative, err := filepath.Rel(folder, name); err == nil { // It was absolute.
		return filepath.ToSlash(relative)
	}
	return filepath.ToSlash(filepath.Clean(name))
}
