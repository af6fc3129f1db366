package quantize

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/internal/limit"
)

// Table is a TensorRT calibration table. It gives the largest magnitude that each tensor's grid holds, by its name.
//
// The file has a header, and then a line for each tensor: its name, a colon, and the bits of the float32 range/127 in hex.
type Table map[string]float64

const (
	// TensorRT takes the table of an older version, but not that of another kind of calibrator.
	tableHeader = "TRT-8601-EntropyCalibration2"
	tableSteps  = 127
	// logitsName is what an exported ONNX file calls its output.
	logitsName = "logits"
)

var anyTableHeader = regexp.MustCompile(`^TRT-\d+-\w*Calibration\d*$`)

// ReadTable reads a calibration table. The caller adds the file's name to an error.
func ReadTable(file []byte) (Table, error) {
	if len(file) > limit.TextBytes {
		return nil, limit.Passed("it", limit.Bytes(limit.TextBytes)+" for a calibration table", "check that it is the right file")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}
	table, number, begun := Table{}, 0, false
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		if number, line = number+1, strings.TrimSpace(line); line == "" {
			continue
		} else if !begun {
			if begun = anyTableHeader.MatchString(line); !begun {
				return nil, fmt.Errorf("it is no TensorRT calibration table, which starts with a line such as %s, not %.60q", tableHeader, line)
			}
			continue
		}
		colon := strings.LastIndex(line, ":")
		name, hex := strings.TrimSpace(line[:max(colon, 0)]), strings.TrimSpace(line[colon+1:])
		bits, err := strconv.ParseUint(hex, 16, 32)
		scale := math.Float32frombits(uint32(bits))
		reach := tableSteps * float64(scale)
		// TensorRT leaves out leading zeros, but only a scale below 1e-29 has any. So fewer digits mean a cut line.
		if name == "" || err != nil || len(hex) != 8 && bits != 0 {
			return nil, fmt.Errorf("line %d must be a tensor's name, a colon and 8 hex digits, not %.60q", number, line)
		} else if model.NotFinite(float32(2*reach)) || scale < 0 {
			return nil, fmt.Errorf("line %d gives %.60q the scale %g, which no grid can have; calibrate again, or take the line out", number, name, scale)
		} else if earlier, twice := table[name]; twice && earlier != reach {
			return nil, fmt.Errorf("line %d gives %.60q a second, different range; keep one of them", number, name)
		}
		table[name] = reach
	}
	if len(table) == 0 {
		return nil, errors.New("the calibration table is empty; write it again, or leave out ranges to calibrate on data")
	}
	return table, nil
}

// WriteTable returns the calibration table of an integer model. It names tensors as the ONNX file of the float model does.
func WriteTable(q *model.Model) ([]byte, error) {
	if !q.Quantized() {
		return nil, errors.New("a calibration table holds the ranges of an integer model; export what quantize or freeze returns")
	}
	file := bytes.NewBufferString(tableHeader + "\n")
	write := func(name string, g *model.Grid) {
		if g != nil {
			reach := float64(g.Scale) * float64(max(math.MaxInt8-g.Zero, g.Zero-math.MinInt8))
			fmt.Fprintf(file, "%s: %08x\n", name, math.Float32bits(float32(reach/tableSteps)))
		}
	}
	write(model.InputName, q.Input.Grid)
	for _, l := range q.Layers {
		name := tensorName(q, l.Name)
		if l.ReLUName != "" && l.Name != q.Output() {
			name = tensorName(q, l.ReLUName)
		}
		if name != strings.TrimSpace(name) || strings.ContainsAny(name, "\r\n") {
			return nil, fmt.Errorf("a calibration table cannot hold the name %q; give the layer one without line breaks or outer spaces", name)
		}
		write(name, cmp.Or(l.Grid, l.Reach))
	}
	return file.Bytes(), nil
}

// tensorName returns what a model's ONNX file calls one of its values.
func tensorName(m *model.Model, name string) string {
	if name == m.Output() {
		return logitsName
	} else if name == logitsName {
		return name + "_"
	}
	return name
}

// ranges returns those that the table has for the values of a plan of a model, and notes on the rest.
func (t Table) ranges(m *model.Model, p *plan) (given map[string]float64, notes []string, err error) {
	if t == nil {
		return nil, nil, nil
	}
	given = map[string]float64{}
	var missing []string
	needed := 0
	for _, name := range p.measured() {
		// A value goes by the name of its ReLU, or else by that of a batch norm that was folded, or by its layer's.
		names := []string{tensorName(p.float, name), name}
		if norm := m.Layer(firstReader(m, name)); norm != nil && norm.Kind == model.BatchNorm && p.float.Layer(norm.Name) == nil {
			names = append([]string{norm.Name}, names...)
		}
		if at := p.measuredAt[name]; at != name {
			names = append([]string{tensorName(p.float, at), at}, names...)
		}
		if i := slices.IndexFunc(names, t.has); i >= 0 {
			given[name] = t[names[i]]
		}
		if _, found := given[name]; !p.watched[name] {
			if needed++; !found {
				missing = append(missing, tensorName(p.float, p.measuredAt[name]))
			}
		}
	}
	if 2*len(missing) > needed {
		return nil, nil, fmt.Errorf("ranges has only %d of the model's %d ranges, so it is the table of another model or file: it lacks %s, and has %s; "+
			"calibrate on the .onnx file that export writes for this float model", needed-len(missing), needed, abridge(missing), abridge(slices.Sorted(maps.Keys(t))))
	} else if len(missing) > 0 {
		notes = append(notes, "calibrated "+abridge(missing)+" on the images, because ranges has no entry for them")
	}
	var foreign []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if m.Layer(name) == nil && !slices.Contains([]string{model.InputName, logitsName, logitsName + "_"}, name) {
			foreign = append(foreign, name)
		}
	}
	if len(foreign) > 0 {
		notes = append(notes, "ranges also has "+abridge(foreign)+", which the model lacks")
	}
	return given, notes, nil
}

func (t Table) has(name string) bool {
	_, found := t[name]
	return found
}

// symmetric returns the span of a table's range. It has no need of the half below zero if the value is never there.
func symmetric(reach float64, h *runner.Histogram) span {
	if h.Min == 0 {
		return span{0, reach}
	}
	return span{-reach, reach}
}
