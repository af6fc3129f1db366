package ranks

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ThisMachine is the name of the host that runs the notebook.
const ThisMachine = "localhost"

// MostDevices is more than any machine has.
const MostDevices = 1024

// Host is a machine, and a number of ranks on it.
type Host struct {
	Name    string
	Devices int
}

// hostName matches what neither mpirun, ssh nor a shell can take for anything but one host.
var hostName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

// CheckHost reports whether a name is well formed.
func CheckHost(name string) error {
	if !hostName.MatchString(name) {
		return fmt.Errorf("%.60q is not a host's name or IPv4 address, which starts with a letter or a digit, and has only those, dots, dashes and underscores", name)
	}
	return nil
}

// ParseHost reads NAME or NAME:DEVICES.
func ParseHost(text string) (Host, error) {
	name, count, counted := strings.Cut(text, ":")
	host := Host{Name: name, Devices: 1}
	if counted {
		var err error
		if host.Devices, err = strconv.Atoi(count); err != nil || host.Devices < 1 || host.Devices > MostDevices {
			return host, fmt.Errorf("in %.60q, the colon must be followed by a number of devices from 1 to %d", text, MostDevices)
		}
	}
	return host, CheckHost(name)
}

// Permit lists the hosts that the operator lets notebooks use, each with the most ranks that it may have.
type Permit []Host

// Check reports whether it covers some hosts, and otherwise which flag would.
func (p Permit) Check(hosts []Host) error {
	for _, host := range hosts {
		allowed := 0
		if i := slices.IndexFunc(p, func(h Host) bool { return strings.EqualFold(h.Name, host.Name) }); i >= 0 {
			allowed = p[i].Devices
		}
		place, flag := host.Name, fmt.Sprintf("--allow-host %s:%d", host.Name, host.Devices)
		if host.Name == ThisMachine {
			place, flag = "this machine", fmt.Sprint("--allow-devices ", host.Devices)
		}
		if allowed == 0 {
			return fmt.Errorf("notebooks may not start ranks on %s; whoever starts Pith can allow it with %s", place, flag)
		} else if host.Devices > allowed {
			return fmt.Errorf("notebooks may use %d of the devices on %s, not %d; whoever starts Pith can allow more with %s", allowed, place, host.Devices, flag)
		}
	}
	return nil
}
