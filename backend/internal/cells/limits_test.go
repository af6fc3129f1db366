package cells

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/array"
	"pith/backend/internal/data/format"
	"pith/backend/internal/data/picture"
	"pith/backend/internal/testenv"
	"pith/backend/protocol"
	"pith/internal/limit"
	"pith/internal/limit/limittest"
)

func TestTheManualStatesTheLimits(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "limits.md"))
	if err != nil {
		t.Fatal(err)
	}
	b, n := limit.Bytes, limit.Count
	bare := func(count int64) string { return strings.TrimSpace(n(count, "")) }
	for row, figures := range map[string][]string{
		"A notebook":             {b(limit.NotebookBytes), n(limit.NotebookLines, "lines"), n(limit.NotebookBlocks, "blocks")},
		"Deleted blocks":         {b(limit.DeletedBytes), n(limit.DeletedBlocks, "blocks")},
		"A cell's source":        {b(limit.CodeBytes), n(limit.CodeDepth, "levels"), n(limit.CodeDigits, "digits")},
		"A cell that gets":       {b(limit.AdvisedBytes)},
		"Quotations":             {n(limit.ProseDepth, "levels"), n(limit.ProseContainers, "in a text")},
		"Marks":                  {n(limit.ParagraphMarks, "in a paragraph"), n(limit.ProseMarks, "in a text")},
		"Tables and links":       {n(limit.ProseCells, "cells")},
		"A message":              {b(limit.MessageBytes), n(limit.MessageValues, "JSON")},
		"Changed parameters":     {bare(limit.Params), b(limit.NameBytes), b(limit.ParamBytes)},
		"A form":                 {b(limit.FormBytes)},
		"Connections":            {n(limit.Connections, "open")},
		"Requests":               {n(limit.RequestsPerSecond, "a second"), bare(limit.RequestBurst)},
		"Messages of":            {n(limit.MessagesPerSecond, "a second"), bare(limit.MessageBurst), b(limit.MessageUnit)},
		"An upload":              {b(limit.UploadBytes), b(limit.NotebookBytes)},
		"A zip file":             {b(limit.UnpackedBytes), n(limit.Entries, "entries"), b(limit.PathBytes), n(limit.PathDepth, "folders")},
		"A file that is read":    {b(limit.FileBytes)},
		"A picture |":            {n(picture.MaxPixels, "pixels")},
		"A part":                 {n(limit.Images, "images"), n(limit.Entries, "skipped")},
		"A label":                {bare(format.MaxClasses)},
		"A row":                  {b(limit.TextBytes)},
		"Nesting":                {n(limit.DataDepth, "levels")},
		"A tensor":               {n(array.Limit, "values")},
		"Printed text":           {b(int64(PageLimits.PrintedBytes)), b(int64(TerminalLimits.PrintedBytes))},
		"Outputs of":             {bare(int64(PageLimits.Outputs)), bare(int64(TerminalLimits.Outputs))},
		"Tables and pictures of": {b(int64(PageLimits.TableBytes)), b(int64(TerminalLimits.TableBytes))},
		"An error":               {b(limit.CaptionBytes)},
	} {
		_, line, _ := strings.Cut(string(manual), "\n| "+row)
		line, _, _ = strings.Cut(line, "\n")
		for _, figure := range figures {
			if !strings.Contains(line, " "+figure) {
				t.Errorf("the row %q lacks %q", row, figure)
			}
		}
	}
}

func TestArgumentsThatAskForTooMuch(t *testing.T) {
	b := newBook(t)
	b.run("row = tensor(range(20000))")
	for source, words := range map[string]string{
		`tensor(range(1 << 30))`:                         "134217728",
		`row * row.reshape(-1, 1)`:                       "134217728",
		`synthetic_data((3, 1000, 1000), 10, 10000)`:     "4 GiB",
		`load_data("fashion-mini", size=(16000, 16000))`: "size",
		`build_model(lambda x: nn.dense(nn.dense(nn.dense(nn.flatten(x), 60000), 60000), 10), data)`: "parameters",
	} {
		limittest.Refused(t, words, 8<<20, func() error { _, err := b.try(source); return err })
	}
}

func TestHugeOutputsAreLeftOut(t *testing.T) {
	b := newBook(t)
	b.session.config.Limits.TableBytes = 1 << 10
	b.run(`check(True, "é" * 1000000)` + "\n" + `show(tensor(range(100)))` + "\n" + `show(tensor(range(100)))`)
	if text := b.shown(protocol.KindCheck); len(text) > limit.CaptionBytes+100 || !strings.Contains(text, "é… (cut at the limit of 64 KiB)") {
		t.Errorf("the check has %d bytes", len(text))
	}
	if len(b.outputs) != 3 || b.outputs[1].Table == nil || !strings.Contains(b.outputs[2].Text, "limit of 1 KiB") {
		t.Errorf("got %d outputs, and the notes %q", len(b.outputs), b.shown(protocol.KindNote))
	}
}
