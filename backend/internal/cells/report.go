package cells

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"pith/backend/internal/runner"
	"pith/backend/internal/score"
	"pith/backend/protocol"
)

// The files of a report.
const (
	summaryName = "summary.csv"
	resultsName = "results_eval.json"
	logName     = "train.json"
)

func reportFunction() *function {
	return &function{
		name: "report",
		help: "Writes the history of the last model given as Dubhe's `summary.csv` and as a dllogger file, `train.json`, and its scores, " +
			"size and speed as Dubhe's `results_eval.json`. With two models, the folders `before` and `after` also get a `results_eval.json` each. " +
			"[training.md](training.md#reports) has the formats.",
		params: []parameter{
			{"folder", text("a path"), "Where to write, from the notebook's folder. It is made if it is missing."},
			{"before", modelKind, "A model."},
			{"after=None", optional(modelKind), "What compressing made of it."},
			{"data=None", optional(dataKind), "Its validation part is scored. By default, the data that `train` was given for one of the models."},
		},
		options: []parameter{
			{"top_k=" + strconv.Itoa(defaultTopK), countKind, "How many guesses `top_k_accuracy` allows."},
			overwriteParameter,
		},
		run: runReport,
	}
}

func runReport(c *cell, a arguments) (any, error) {
	before, after, d := get[*modelValue](a, "before"), get[*modelValue](a, "after"), get[*dataValue](a, "data")
	last := cmp.Or(after, before)
	for _, m := range []*modelValue{last, before} {
		if d == nil && m.run != nil {
			d = m.run.data
			c.note("report: scoring on the data of the training, %s", d.call)
		}
	}
	if d == nil {
		return nil, errors.New("data is needed, because no model here came straight from train")
	}
	names := []string{summaryName, logName, resultsName}
	if after != nil {
		names = append(names, "after/"+resultsName, "before/"+resultsName)
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = get[string](a, "folder") + string(filepath.Separator) + name
		if _, err := c.config.Guard.Writable(paths[i]); err != nil {
			return nil, err
		}
	}
	if c.Replay {
		return nil, nil
	}

	results, err := c.results(last, d, get[int](a, "top_k"))
	if err != nil {
		return nil, err
	}
	contents := [][]byte{summary(last), dllog(last, time.Now()), results}
	if after != nil {
		earlier, err := c.results(before, d, get[int](a, "top_k"))
		if err != nil {
			return nil, err
		}
		contents = append(contents, results, earlier)
	}
	for i, content := range contents {
		if err := c.writeFile(paths[i], content, get[bool](a, "overwrite")); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// results returns results_eval.json, whose values are all strings. Despite its name, reasoningTime is in images a second.
func (c *cell) results(m *modelValue, d *dataValue, k int) ([]byte, error) {
	images, err := d.fit(c, "report", d.Val, m.Model)
	if err != nil {
		return nil, err
	}
	logits, err := c.logits("report", m, images, defaultBatch)
	if err != nil {
		return nil, err
	}
	size, err := m.bytes()
	if err != nil {
		return nil, err
	}
	const batch = 32
	timing, _, err := c.time("report: "+m.label(), runner.Time{Model: m.Model, Batch: batch, Duration: time.Second / 4})
	if err != nil {
		return nil, err
	}
	k = min(k, m.Outputs())
	scores := score.Evaluate(logits, images.Labels, k)
	return json.Marshal(map[string]string{
		"accuracy": fmt.Sprintf("%.2f", scores.Top1/100), "top_k_accuracy": fmt.Sprintf("%.2f", scores.TopK/100), "top_k": strconv.Itoa(k),
		"modelSize": strconv.Itoa(size >> 20), "reasoningTime": fmt.Sprintf("%.2f", 1000*batch/timing.Percentile(50)),
	})
}

// figure is a named number, which is NaN where it is not known.
type figure struct {
	name  string
	value float64
}

// summary returns summary.csv, with each epoch as one interval of training and one of validation.
func summary(m *modelValue) []byte {
	rows := [][]string{{"epoch", "iter", "legend", "note", "value", "rank"}, {"0", "0", "cfg", protocol.Inert(strings.Join(m.Lineage, "; ")), "", ""}}
	for epoch, e := range m.History {
		add := func(prefix string, steps int, figures ...figure) {
			for _, f := range figures {
				if !math.IsNaN(f.value) {
					rows = append(rows, []string{strconv.Itoa(epoch), strconv.Itoa(max(steps-1, 0)), prefix + f.name, "", strconv.FormatFloat(f.value, 'g', -1, 64), "0"})
				}
			}
		}
		topK := fmt.Sprint("top_", e.K)
		add("train_", e.Steps, figure{"loss", e.Loss}, figure{"throughput", trainSpeed(e)}, figure{"top_1", e.Top1 / 100}, figure{topK, known(e.K > 1, e.TopK/100)})
		if !e.Unvalidated {
			add("validation_", e.ValSteps, figure{"throughput", valSpeed(e)}, figure{"top_1", e.ValTop1 / 100}, figure{topK, known(e.K > 1, e.ValTopK/100)})
		}
	}
	var file bytes.Buffer
	_ = csv.NewWriter(&file).WriteAll(rows) // a buffer takes anything
	return file.Bytes()
}

// dllog returns the history as NVIDIA's dllogger writes it: the parameters, then for each pass its last iteration
// and its epoch, and at the end the best value of each figure of the epochs.
func dllog(m *modelValue, now time.Time) []byte {
	var file bytes.Buffer
	elapsed := 0.0
	line := func(step any, data map[string]any) {
		text, _ := json.Marshal(map[string]any{ // every number is finite
			"timestamp": fmt.Sprintf("%.6f", float64(now.UnixMicro())/1e6), "datetime": now.Format("2006-01-02 15:04:05.000000"),
			"elapsedtime": fmt.Sprintf("%.6f", elapsed), "type": "LOG", "step": step, "data": data,
		})
		fmt.Fprintf(&file, "DLLL %s\n", text)
	}
	parameters := map[string]any{"model": m.label(), "lineage": m.Lineage}
	if m.run != nil {
		parameters["train"] = m.run.request.Arguments
	}
	line("PARAMETER", parameters)

	best := map[string]map[string]any{}
	pass := func(prefix string, epoch, steps int, seconds, waited, rate float64, figures ...figure) {
		elapsed += seconds
		data := func(more ...figure) map[string]any {
			data := map[string]any{}
			for _, f := range append(more, figures...) {
				if !math.IsNaN(f.value) && !math.IsInf(f.value, 0) {
					data[prefix+f.name] = f.value
				}
			}
			return data
		}
		if n := float64(steps); steps > 0 {
			line([]int{epoch, steps}, data(figure{"lr", rate}, figure{"data_time", waited / n}, figure{"compute_time", (seconds - waited) / n}, figure{"batch_time", seconds / n}))
		}
		whole := data(figure{"epoch_time", seconds})
		line([]int{epoch}, whole)
		if best[prefix] == nil {
			best[prefix] = map[string]any{}
		}
		for name, value := range whole {
			largest := name != prefix+"loss" && name != prefix+"epoch_time"
			best[prefix][name] = bestOf([]float64{value.(float64), cmp.Or(best[prefix][name], value).(float64)}, largest)
		}
	}
	for epoch, e := range m.History {
		topK := fmt.Sprint("top", e.K)
		pass("train.", epoch, e.Steps, e.Seconds-e.ValSeconds, e.DataSeconds, e.Rate,
			figure{"loss", e.Loss}, figure{"top1", e.Top1 / 100}, figure{topK, known(e.K > 1, e.TopK/100)}, figure{"ips", trainSpeed(e)})
		if !e.Unvalidated {
			pass("val.", epoch, e.ValSteps, e.ValSeconds, math.NaN(), math.NaN(),
				figure{"loss", e.ValLoss}, figure{"top1", e.ValTop1 / 100}, figure{topK, known(e.K > 1, e.ValTopK/100)}, figure{"ips", valSpeed(e)})
		}
	}
	for _, prefix := range []string{"train.", "val."} {
		if best[prefix] != nil {
			line([]int{}, best[prefix])
		}
	}
	return file.Bytes()
}
