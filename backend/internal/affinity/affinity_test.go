package affinity

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

// twoSockets has 8 cores of 2 threads. As on many servers, even cores are on one socket and odd ones on the other.
func twoSockets() Machine {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text + "\n")} }
	sockets := []string{"0,2,4,6,8,10,12,14", "1,3,5,7,9,11,13,15"}
	sys := fstest.MapFS{
		"bus/pci/devices/0000:3b:00.0/local_cpulist": file(sockets[0]),
		"bus/pci/devices/0000:af:00.0/local_cpulist": file(sockets[1]),
		"bus/pci/devices/0000:01:00.0/local_cpulist": file("2-4,9"),
		"bus/pci/devices/0000:02:00.0/local_cpulist": file(""),
		"bus/pci/devices/0000:03:00.0/local_cpulist": file("1,x"),
	}
	for cpu := range 16 {
		folder := fmt.Sprintf("devices/system/cpu/cpu%d/topology/", cpu)
		sys[folder+"core_siblings_list"], sys[folder+"thread_siblings_list"] = file(sockets[cpu%2]), file(fmt.Sprintf("%d,%d", cpu%8, cpu%8+8))
	}
	return Machine{sys}
}

var all = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

func TestNear(t *testing.T) {
	for _, c := range []struct {
		address       string
		allowed, want []int
	}{
		{"0000:AF:00.0", all, []int{1, 3, 5, 7, 9, 11, 13, 15}},
		{"0000:01:00.0", all, []int{2, 3, 4, 9}},
		{"0000:3b:00.0", []int{0, 1, 2}, []int{0, 2}},
		{"0000:3b:00.0", []int{1, 3}, []int{1, 3}},
		{"0000:02:00.0", all, all}, {"0000:03:00.0", all, all}, {"0000:04:00.0", all, all}, {"", all, all},
	} {
		if got := twoSockets().Near(c.address, c.allowed); !slices.Equal(got, c.want) {
			t.Errorf("near %q among %v: got %v, want %v", c.address, c.allowed, got, c.want)
		}
	}
}

func TestShare(t *testing.T) {
	server := twoSockets()
	for name, c := range map[string]struct {
		machine    Machine
		processors []int
		want       [][]int
	}{
		"a socket each":         {server, all, [][]int{{0, 2, 4, 6, 8, 10, 12, 14}, {1, 3, 5, 7, 9, 11, 13, 15}}},
		"two GPUs on a socket":  {server, server.Near("0000:af:00.0", all), [][]int{{1, 3, 9, 11}, {5, 7, 13, 15}}},
		"cores left over":       {server, all, [][]int{{0, 2, 8, 10}, {4, 6, 12, 14}, {3, 5, 11, 13}}},
		"more ranks than cores": {server, []int{0, 1, 8, 9}, [][]int{{0}, {8}, {1}, {9}}},
		"more than threads":     {server, []int{0, 8}, [][]int{{0, 8}, {0, 8}, {0, 8}}},
		"no sysfs":              {Machine{fstest.MapFS{}}, all[:4], [][]int{{0, 1}, {2, 3}}},
	} {
		for place, want := range c.want {
			if got := c.machine.Share(c.processors, place, len(c.want)); !slices.Equal(got, want) {
				t.Errorf("%s: share %d is %v, want %v", name, place, got, want)
			}
		}
	}
}

func TestPinMovesEveryThread(t *testing.T) {
	allowed := Allowed(os.Getpid())
	if len(allowed) < 2 {
		t.Skip("needs Linux and two processors")
	}
	defer func() { _ = Pin(allowed) }()
	if err := Pin(allowed[1:2]); err != nil {
		t.Fatal(err)
	}
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil || len(threads) < 2 {
		t.Fatal(threads, err)
	}
	for _, thread := range threads {
		var id int
		if _, err := fmt.Sscan(thread.Name(), &id); err != nil || !slices.Equal(Allowed(id), allowed[1:2]) {
			t.Errorf("thread %s runs on %v (%v)", thread.Name(), Allowed(id), err)
		}
	}
}
