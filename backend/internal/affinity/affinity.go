// Package affinity divides a machine's cores among the processes that train on it.
//
// It learns from Linux's sysfs which processors are threads of one core, and which are near a PCI device. Where there is
// no sysfs, every processor is a core, and all are equally near.
package affinity

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Machine is a tree laid out like /sys.
type Machine struct{ Sys fs.FS }

// list reads a file such as "0-3,8". It gives nothing for one that is absent or malformed.
func (m Machine) list(name string) (numbers []int) {
	text, err := fs.ReadFile(m.Sys, name)
	if err != nil {
		return nil
	}
	for part := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		from, to, _ := strings.Cut(part, "-")
		first, badFirst := strconv.ParseUint(from, 10, 16)
		last, badLast := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if badFirst != nil || badLast != nil {
			return nil
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, int(n))
		}
	}
	return numbers
}

// Near returns those of the allowed processors that are near the PCI device at an address such as 0000:3b:00.0. If none
// is, or it is not known, it returns them all.
func (m Machine) Near(address string, allowed []int) []int {
	local := m.list("bus/pci/devices/" + strings.ToLower(address) + "/local_cpulist")
	near := slices.DeleteFunc(slices.Clone(allowed), func(cpu int) bool { return !slices.Contains(local, cpu) })
	if len(near) == 0 {
		return allowed
	}
	return near
}

// Share returns the processors of one of several sharers. Shares are whole cores while there are enough, in the order
// of their sockets, and all of one size, since the slowest rank sets the pace. With fewer processors than sharers,
// each has them all.
func (m Machine) Share(processors []int, place, sharers int) []int {
	cores := m.cores(processors)
	if len(cores) < sharers {
		cores = slices.Collect(slices.Chunk(slices.Concat(cores...), 1))
	}
	if len(cores) < sharers {
		return processors
	}
	first := place * len(cores) / sharers
	return slices.Sorted(slices.Values(slices.Concat(cores[first : first+len(cores)/sharers]...)))
}

// cores groups processors by their core, in the order of the sockets.
func (m Machine) cores(processors []int) (cores [][]int) {
	// A socket and a core are each known by the first of their processors.
	places := map[int][]int{}
	for _, cpu := range processors {
		folder := fmt.Sprintf("devices/system/cpu/cpu%d/topology/", cpu)
		places[cpu] = []int{append(m.list(folder+"core_siblings_list"), 0)[0], append(m.list(folder+"thread_siblings_list"), cpu)[0]}
	}
	order := func(a, b int) int { return slices.Compare(places[a], places[b]) }
	for _, cpu := range slices.SortedStableFunc(slices.Values(processors), order) {
		if last := len(cores) - 1; last >= 0 && order(cores[last][0], cpu) == 0 {
			cores[last] = append(cores[last], cpu)
		} else {
			cores = append(cores, []int{cpu})
		}
	}
	return cores
}
