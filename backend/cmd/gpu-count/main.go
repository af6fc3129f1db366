// Command gpu-count prints what the GPU benchmark's programs ask of a card: bytes, launches and memory. It needs no GPU.
// It hands the jobs that the benchmark times to a device that only counts, with and without the optional fusions.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/zoo"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/cuda"
)

// floorPasses is how often a training step reads or writes all its convolutions' outputs, if batch norm, ReLU and the
// adds are fused only with each other: three times forward, and seven backward.
const floorPasses = 10

// row is a program to count.
type row struct {
	arch, work           string
	side, classes, batch int
	train                bool
	// change, if set, turns the float model into the one that runs.
	change func(context.Context, *model.Model) (*model.Model, error)
}

var rows = []row{
	{"resnet20", "training", 32, 10, 128, true, nil},
	{"resnet18", "training", 224, 1000, 256, true, nil},
	{"resnet50", "training", 224, 1000, 256, true, nil},
	{"mobilenet_v2", "training", 224, 1000, 256, true, nil},
	{"resnet50", "quantization-aware", 224, 1000, 256, true, fake},
	{"resnet50", "inference", 224, 1000, 256, false, nil},
	{"resnet50", "int8 inference", 224, 1000, 256, false, integer},
}

func fake(ctx context.Context, m *model.Model) (*model.Model, error) {
	m, _, err := quantize.Fake(ctx, nil, m, nil, quantize.UsualFake(), nil)
	return m, err
}

// integer calibrates on one picture of stripes. The ranges do not change the counts.
func integer(ctx context.Context, m *model.Model) (*model.Model, error) {
	host := runner.Local(cpu.New(cpu.Options{}))
	defer host.Close()
	picture := &data.Images{Shape: m.Input.Shape, Pixels: slices.Repeat([]uint8{0, 90, 170, 255}, m.Input.Shape.Len()/4), Labels: []int32{0}}
	m, _, err := quantize.Model(ctx, host, m, picture, quantize.Options{Method: "minmax"}, nil)
	return m, err
}

func main() {
	if err := table(context.Background(), os.Stdout, rows); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// table writes the rows as Markdown. The figures in brackets are those of the plain program.
func table(ctx context.Context, w io.Writer, rows []row) error {
	text := "| Work | Batch | One pass, GB | Floor, GB | Outside the convolutions, GB | In passes | Launches | Filter gradients that overlap | Memory, GiB |\n" +
		"|---|--:|--:|--:|--:|--:|--:|--:|--:|\n"
	for _, r := range rows {
		counts, memory, err := r.count(ctx)
		if err != nil {
			return fmt.Errorf("%s %s: %w", r.arch, r.work, err)
		}
		fused, plain := counts[0], counts[1]
		pass, floor, overlap := float64(fused.Pass), "", ""
		if r.train {
			floor = fmt.Sprintf("%.2f", floorPasses*pass/1e9)
			overlap = fmt.Sprintf("%d (%d) of %d", fused.Overlapped, plain.Overlapped, fused.FilterGradients)
		}
		text += fmt.Sprintf("| `%s` %s | %d | %.3f | %s | %.2f (%.2f) | %.1f (%.1f) | %d (%d) | %s | %.2f (%.2f) |\n",
			r.arch, r.work, r.batch, pass/1e9, floor, float64(fused.Outside)/1e9, float64(plain.Outside)/1e9,
			float64(fused.Outside)/pass, float64(plain.Outside)/pass, fused.Launches, plain.Launches, overlap,
			float64(memory[0])/(1<<30), float64(memory[1])/(1<<30))
	}
	_, err := io.WriteString(w, text)
	return err
}

// count returns the counts and the device's bytes: of the fused program, and of the plain one.
func (r row) count(ctx context.Context) (counts [2]cuda.Count, memory [2]int, err error) {
	m, err := r.model(ctx)
	for i := 0; i < len(counts) && err == nil; i++ {
		counts[i], memory[i], err = r.compile(ctx, m, &cuda.Counter{Plain: i == 1})
	}
	return counts, memory, err
}

func (r row) model(ctx context.Context) (*model.Model, error) {
	input := model.Input{
		Shape: model.Shape{C: 3, H: r.side, W: r.side}, Resize: "crop", Color: "rgb",
		Mean: []float32{0.45, 0.45, 0.45}, Std: []float32{0.25, 0.25, 0.25},
	}
	m, err := zoo.Build(r.arch, zoo.Options{Input: input, Outputs: r.classes})
	if err != nil || r.change == nil {
		return m, err
	}
	return r.change(ctx, m)
}

func (r row) compile(ctx context.Context, m *model.Model, counter *cuda.Counter) (count cuda.Count, memory int, err error) {
	job := runner.List{Model: m, Batch: r.batch, Train: r.train, Precision: kernels.BFloat16}
	listing, err := runner.Do(ctx, runner.Local(counter), job, nil)
	if err != nil {
		return count, 0, err
	}
	return counter.Counts[0], listing.Bytes, nil
}
