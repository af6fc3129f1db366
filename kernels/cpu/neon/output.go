package main

// tile is sums in registers on their way to p.Output. Those of row m belong from places[m] + column on.
type tile struct {
	sums   []vector
	places []*register
	column *register
}

// byColumn applies an op to each sum and its part of a slice that has 32 bits for each column.
func (t tile) byColumn(o op, path string) {
	values := read(at(pointer(path), t.column, floatSize), 0, t.sums[0].bytes())
	for _, row := range t.sums {
		o.into(row, row, values)
	}
}

// byPlace visits each row of sums with its address in a slice that is laid out as the output.
func (t tile) byPlace(path string, size int, visit func(row vector, address *register)) {
	array := at(pointer(path), t.column, size)
	for m, row := range t.sums {
		visit(row, at(array, t.places[m], size))
	}
}

func (t tile) storeFloats(path, floorPath string) {
	floor := spread(floorPath)
	t.byPlace(path, floatSize, func(row vector, address *register) { fmax.into(row, row, floor).store(address) })
}

// finishFloats reads every addend before it stores a result, since two rows may share a place and be their own addend.
func (t tile) finishFloats() {
	ifPresent("Output.Bias", func() { t.byColumn(fadd, "Output.Bias") })
	ifPresent("Output.Addend", func() {
		t.byPlace("Output.Addend", floatSize, func(row vector, address *register) { fadd.into(row, row, read(address, 0, row.bytes())) })
	})
	unlessZero(compute("MOVWU %v", field("Output.Ceiling", "", 0)), func() {
		high := spread("Output.Ceiling")
		for _, row := range t.sums {
			fmin.into(row, row, high)
		}
	})
	t.storeFloats("Output.Y", "Output.Floor")
}

func (t tile) finishIntegers() {
	either("Output.Raw", func(raw bool) {
		if raw {
			t.byPlace("Output.Raw", floatSize, vector.store)
			return
		}
		t.byColumn(add, "Output.Bias")
		for _, row := range t.sums {
			scvtf.into(row, row)
		}
		t.byColumn(fmul, "Output.Multiplier")
		either("Output.Y", func(rounded bool) {
			if rounded {
				t.byPlace("Output.Y", byteSize, newRounding("Output.Rounding").store)
			} else {
				t.storeFloats("Output.Floats", "Output.Rounding.Low")
			}
		})
	})
}

// rounding is a micro.Rounding in registers, with zero as int16s.
type rounding struct{ low, high, zero vector }

func newRounding(path string) rounding {
	return rounding{spread(path + ".Low"), spread(path + ".High"), uzp1H.narrow(spread(path + ".Zero"))}
}

// store rounds floats to bytes, and spoils them. Once they are clamped, the low bits of each are enough.
func (r rounding) store(v vector, address *register) {
	fcvtns.into(v, fmin.into(v, fmaxnm.into(v, v, r.low), r.high))
	write(uzp1B.narrow(addH.of(uzp1H.narrow(v), r.zero)), address, 0, v.bytes()/floatSize)
}
