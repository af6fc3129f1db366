package cells

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/lang"
	"pith/backend/internal/store"
	"pith/backend/internal/workspace"
	"pith/backend/protocol"
	"pith/internal/plot"
	"pith/internal/plot/raster"
)

// readFile reads a file that the cell may read.
func (c *cell) readFile(path string) ([]byte, error) {
	return workspace.ReadFile(c.config.Guard.Readable, path)
}

// tableFormats holds the formats that export writes a table or a plot as, by extension. pictureFormats holds those that
// need charts.
var (
	tableFormats = map[string]func(protocol.Output) ([]byte, error){
		".csv":   func(o protocol.Output) ([]byte, error) { return o.Table.CSV() },
		".arrow": func(o protocol.Output) ([]byte, error) { return o.Table.ArrowFile() },
	}
	pictureFormats = map[string]func(protocol.Output) ([]byte, error){
		".svg": func(o protocol.Output) ([]byte, error) { return plot.Sheet(o, plot.EveryPoint).SVG(), nil },
		".png": func(o protocol.Output) ([]byte, error) { return raster.PNG(plot.Sheet(o, plot.ForPixels)) },
	}
)

var overwriteParameter = parameter{"overwrite=False", boolean, "Replace a file that Pith did not write, or that was changed since."}

func exportFunction() *function {
	return &function{
		name: "export",
		help: "Writes a file inside the workspace, in the format that its extension names. A model is written as `.safetensors`, " +
			"`.onnx` or `.onnx.gz`, which `load_model` reads, and a quantized one also as `.tflite`, or its ranges as `.cache`, a TensorRT calibration table. " +
			"A fake-quantized model is frozen for all but the first. [model-files.md](model-files.md) has the formats. " +
			"A table or a plot is written as `.csv` or `.arrow` (an Arrow IPC file), with every row and every digit. " +
			"A plot, or a table that is shown with charts, is also written as `.svg` or `.png`. " +
			"In a CSV file, text that a spreadsheet would run as a formula gets an apostrophe in front.",
		params: []parameter{
			{"value", either(modelKind, instance[*tableValue]("a table"), instance[*plotValue]("a plot")), "What to write."},
			{"path", text("a path"), "Where to write it, from the notebook's folder. Missing folders are made."},
		},
		options: []parameter{
			overwriteParameter,
			{`weights="auto"`, oneOf("auto", "float"), "With `float`, an ONNX file holds rounded or shared weights as plain float32, and its activations " +
				"stay quantized. `auto` does that only for a fake-quantized model."},
		},
		run: runExport,
	}
}

func runExport(c *cell, a arguments) (any, error) {
	path := get[string](a, "path")
	_, err := c.config.Guard.Writable(path)
	if err != nil || c.Replay {
		return nil, err
	}
	content, err := c.encode(a.values["value"], path, get[string](a, "weights") == "float")
	if err != nil {
		return nil, err
	}
	return nil, c.writeFile(path, content, get[bool](a, "overwrite"))
}

// writeFile writes a file that the cell may write, and shows it.
func (c *cell) writeFile(path string, content []byte, overwrite bool) error {
	resolved, err := c.config.Guard.Writable(path)
	if err != nil {
		return err
	}
	if info, err := os.Stat(resolved); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; path must name a file", path)
	}
	if err := c.config.Store.Export(resolved, content, overwrite); errors.Is(err, store.ErrForeign) {
		return fmt.Errorf("%s exists, and Pith did not write it or it was changed since; choose another path, or pass overwrite=True", path)
	} else if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	c.output(protocol.Output{Kind: protocol.KindFile, Text: c.config.Guard.Name(resolved), Bytes: int64(len(content))})
	return nil
}

// encode returns the file of a model, a table or a plot, in the format that the path names.
func (c *cell) encode(value any, path string, floatWeights bool) ([]byte, error) {
	noWeights := fmt.Errorf(`weights="float" is for a model that is written as .onnx or .onnx.gz; leave it out for %q`, path)
	if m, isModel := value.(*modelValue); isModel {
		format, err := formatOf(modelFormats, path, "model")
		if err != nil {
			return nil, err
		} else if floatWeights && !format.floats {
			return nil, noWeights
		}
		content, notes, err := format.file(m.Model, floatWeights)
		if err == nil {
			c.notes("export", notes)
		}
		return content, err
	}
	if floatWeights {
		return nil, noWeights
	}
	if p, isPlot := value.(*plotValue); isPlot {
		return encodeOutput(p.output(), path, "plot")
	}
	t := value.(*tableValue)
	table, err := t.ready()
	if err != nil {
		return nil, err
	}
	return encodeOutput(protocol.Output{Text: t.caption, Table: table, Charts: t.charts}, path, "table")
}

// encodeOutput returns the file of an output's table, or of its charts.
func encodeOutput(o protocol.Output, path, what string) ([]byte, error) {
	formats := maps.Clone(tableFormats)
	if o.Charts != nil {
		maps.Copy(formats, pictureFormats)
	} else if _, err := formatOf(pictureFormats, path, what); err == nil {
		return nil, fmt.Errorf("the table has no charts to draw in %q; export plot(table, x=..., y=...) instead", path)
	}
	write, err := formatOf(formats, path, what)
	if err != nil {
		return nil, err
	}
	return write(o)
}

// formatOf returns the format whose extension a path has.
func formatOf[F any](formats map[string]F, path, what string) (format F, err error) {
	known, lower := slices.Sorted(maps.Keys(formats)), strings.ToLower(path)
	if i := slices.IndexFunc(known, func(extension string) bool { return strings.HasSuffix(lower, extension) }); i >= 0 {
		return formats[known[i]], nil
	}
	return format, fmt.Errorf("this version writes a %s as %s, so path cannot be %q%s", what, series(known), path, lang.Suggest(filepath.Ext(lower), known))
}
