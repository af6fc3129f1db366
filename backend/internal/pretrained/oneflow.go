package pretrained

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/model"
	"pith/kernels"
)

// A OneFlow snapshot has a folder for each variable, whose file "out" holds the bare values. Their shape is in a file
// "meta" beside that, or else in Dubhe's profile, which lies beside the snapshot.
const profileName = "weights_profile_path"

var (
	// variable matches the folder of a model's own variable, and not those of the optimizer's state or the step count.
	variable = regexp.MustCompile(`^((?:conv|dense)\w*)[_-](weight|bias|gamma|beta|moving_mean|moving_variance)$`)
	suffixes = map[string]string{
		"weight": model.Weight, "bias": model.Bias, "gamma": model.Weight, "beta": model.Bias,
		"moving_mean": model.RunningMean, "moving_variance": model.RunningVar,
	}
	metaSide, metaType = regexp.MustCompile(`\bdim:\s*(\d+)`), regexp.MustCompile(`\bdata_type:\s*(\w+)`)
)

// layout describes a variable.
type layout struct {
	Type  int   `json:"dtype"`
	Shape []int `json:"shape"`
}

// floatTypes gives OneFlow's types of float by their codes.
var floatTypes = map[int]struct {
	name string
	size int
	read func([]byte) float32
}{
	2: {"kFloat", 4, func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }},
	3: {"kDouble", 8, func(b []byte) float32 { return float32(math.Float64frombits(binary.LittleEndian.Uint64(b))) }},
	9: {"kFloat16", 2, func(b []byte) float32 { return kernels.FromF16(binary.LittleEndian.Uint16(b)) }},
}

func (l *loader) fromSnapshot(names []string) (*model.Model, error) {
	if l.Arch == "" {
		return nil, errors.New("a OneFlow snapshot holds no graph; name its architecture with arch=, such as dubhe_vgg or dnn_2")
	}
	profile, noProfile := l.profile()
	tensors := map[string]*model.Tensor{}
	for _, name := range names {
		parts := variable.FindStringSubmatch(name)
		if parts == nil {
			continue
		}
		described, known := profile[name]
		if meta, err := l.read(filepath.Join(l.Source, name, "meta")); err == nil {
			described = parseMeta(string(meta))
		} else if !known {
			return nil, errors.Join(fmt.Errorf("nothing gives the shape of %s: it needs a file meta, or a line in %s beside the snapshot", name, profileName), noProfile)
		}
		raw, err := l.read(filepath.Join(l.Source, name, "out"))
		if err != nil {
			return nil, err
		}
		if tensors[parts[1]+suffixes[parts[2]]], err = described.decode(raw); err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
	}
	return l.adopt(tensors)
}

// profile reads the lines NAME__{"dtype": 2, "shape": [6, 3, 5, 5]}.
func (l *loader) profile() (map[string]layout, error) {
	text, err := l.read(filepath.Join(l.Source, "..", profileName))
	layouts := map[string]layout{}
	for line := range strings.Lines(string(text)) {
		name, description, _ := strings.Cut(line, "__")
		var described layout
		if json.Unmarshal([]byte(description), &described) == nil {
			layouts[name] = described
		}
	}
	return layouts, err
}

// parseMeta reads the text form of a protobuf message: shape { dim: 6 dim: 3 } data_type: kFloat.
func parseMeta(text string) (l layout) {
	for _, side := range metaSide.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(side[1]) // a number that is too large becomes the largest int, which no file fits
		l.Shape = append(l.Shape, n)
	}
	for code, t := range floatTypes {
		if stated := metaType.FindStringSubmatch(text); stated != nil && (stated[1] == t.name || stated[1] == strconv.Itoa(code)) {
			l.Type = code
		}
	}
	return l
}

func (l layout) decode(raw []byte) (*model.Tensor, error) {
	element, known := floatTypes[l.Type]
	if !known {
		return nil, errors.New("does not hold floats of 16, 32 or 64 bits")
	}
	size := float64(element.size)
	for _, side := range l.Shape {
		size *= float64(side)
	}
	if size != float64(len(raw)) || slices.ContainsFunc(l.Shape, func(side int) bool { return side < 1 }) {
		return nil, fmt.Errorf("has %d bytes, which do not make the shape %v; the snapshot is unfinished, or its profile is another model's", len(raw), l.Shape)
	}
	t := model.Floats(l.Shape...)
	for i := range t.F32 {
		t.F32[i] = element.read(raw[i*element.size:])
	}
	return t, nil
}
