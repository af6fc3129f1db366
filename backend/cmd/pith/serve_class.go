package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pith/backend/internal/class"
	"pith/backend/internal/server"
	"pith/backend/internal/worker"
)

// classFlags are the flags of serve that make a class.
type classFlags struct {
	roster    string
	allowance worker.Allowance
	disk      int64
	nice      int
}

func (f *classFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.roster, "class", "", "give each student of this `ROSTER.csv` a private link and folder")
	f.allowance, f.disk = worker.StudentAllowance, class.DefaultDisk
	f.allowance.Flags(flags)
	flags.Var(worker.SizeFlag(&f.disk), "student-disk", "the `SIZE` of each student's files and results, or 0 for no limit")
	flags.IntVar(&f.nice, "student-nice", 19, "how far cells give way to the server and other programs, an `N` from 0 to 19")
}

// check refuses a limit that would apply to nobody, ranks in a class, and a class whose roster is named by an empty variable.
func (f *classFlags) check(flags *pflag.FlagSet) (err error) {
	if f.nice < 0 || f.nice > 19 {
		return fmt.Errorf("--student-nice must be from 0 to 19, not %d", f.nice)
	}
	flags.Visit(func(flag *pflag.Flag) {
		if f.roster == "" && (flag.Name == "class" || strings.HasPrefix(flag.Name, "student-")) {
			err = fmt.Errorf("--%s needs a roster, as in --class ROSTER.csv", flag.Name)
		} else if f.roster != "" && strings.HasPrefix(flag.Name, "allow-") {
			err = fmt.Errorf("--%s cannot go with --class, because ranks would not wait in the queue", flag.Name)
		}
	})
	return err
}

// openClass opens a class, and prints what is to be said about its roster and its links.
func (f *serveFlags) openClass(command *cobra.Command, options server.Options, origin string, bound *net.TCPAddr) (site, error) {
	options.Token, options.StartWorker, options.Worker.Nice = f.token, nil, f.class.nice
	c, notes, err := class.Open(class.Options{
		Server: options, Roster: f.class.roster, Origin: studentOrigin(options, origin, bound), Allowance: f.class.allowance, Disk: f.class.disk,
	})
	if errors.As(err, &class.Unfit{}) {
		err = usageError(fmt.Errorf("--class: %w", err))
	}
	if err != nil {
		return site{}, err
	}
	if warning := c.Warning(); warning != "" {
		notes = append(notes, "warning: "+warning)
	}
	for _, note := range notes {
		fmt.Fprintln(command.ErrOrStderr(), "pith:", note)
	}
	also := ""
	if _, err := os.Stat(c.LinksFile()); err == nil { // A full disk has no room for it.
		also = ", and in " + c.LinksFile()
	}
	fmt.Fprintf(command.OutOrStdout(), "Students: %d. Their links are on the page below%s\n", c.Size(), also)
	return site{c, c.Instructor(), c.Page(), c.Token()}, nil
}

// studentOrigin returns the origin of the students' links. On every address at once, that is the machine's name.
func studentOrigin(options server.Options, origin string, bound *net.TCPAddr) string {
	if options.PublicURL != nil || !bound.IP.IsUnspecified() {
		return origin
	}
	return "http://" + net.JoinHostPort(options.Hosts[len(options.Hosts)-1], strconv.Itoa(bound.Port))
}
