//go:build pith_cuda

package main

import (
	"cmp"
	"fmt"

	"gorgonia.org/cu"

	"pith/backend/internal/devices"
	"pith/backend/internal/ranks"
	"pith/kernels"
	"pith/kernels/cuda"
)

// serveAsRank returns only if its options are wrong.
func serveAsRank(words []string) error {
	options, err := ranks.ParseOptions(words)
	if err == nil {
		ranks.Main(options, &card{})
	}
	return err
}

// card is a rank's GPU.
type card struct{ index int }

func (*card) Kind() string { return "cuda" }

func (c *card) Locate(seat ranks.Seat) (address string, err error) {
	visible, err := cu.NumDevices()
	if err != nil {
		return "", fmt.Errorf("cannot count the GPUs: %w", err)
	} else if c.index, err = devices.Card(seat, visible); err != nil {
		return "", err
	}
	device, err := cu.GetDevice(c.index)
	if err != nil {
		return "", fmt.Errorf("cannot find cuda:%d: %w", c.index, err)
	}
	domain, noDomain := device.Attribute(cu.PciDomainID)
	bus, noBus := device.Attribute(cu.PciBusID)
	slot, noSlot := device.Attribute(cu.PciDeviceID)
	if cmp.Or(noDomain, noBus, noSlot) == nil { // Without an address, all cores are equally near.
		address = fmt.Sprintf("%04x:%02x:%02x.0", domain, bus, slot)
	}
	return address, nil
}

func (c *card) Open(ranks.Seat) (kernels.Device, error) { return cuda.Open(c.index) }
