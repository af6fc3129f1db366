package cells

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/protocol"
)

func TestEachOptionOfQuantizeHasAResultOfItsOwn(t *testing.T) {
	b, calls := newBook(t), map[string]string{}
	for _, options := range []string{
		"", "weight_bits=6", "weight_bits=6.0", "weight_bits={'fc1': 3}", "per_channel=False", "equalize=True", "correct_bias=True", "adaptive_rounding=True",
	} {
		b.run("q = quantize(fresh, data, method='minmax', " + options + ")")
		hash := b.scope["q"].(interface{ self() subject }).self().(*modelValue).hash()
		if earlier, same := calls[hash]; same {
			t.Errorf("%q gives the model that %q gives", options, earlier)
		}
		calls[hash] = options
	}
	b.run("quantize(fresh, data, method='minmax', weight_bits=6.0, per_channel=True, equalize=None, ranges=None)")
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "a stored result") || !strings.Contains(notes, "chose weight_bits={") {
		t.Errorf("with the defaults spelled out, the notes are %s", notes)
	}
	b.refuses(map[string]string{
		"quantize(fresh, data, weight_bits=3.5)":        "a mean from 4.0 to 8.0",
		"quantize(fresh, data, weight_bits={'fc1': 1})": "weight_bits must be",
		"quantize(fresh, data, weight_bits={4: 4})":     "weight_bits must be",
		"quantize(fresh, data, weight_bits={'fc9': 4})": `weight_bits names "fc9"`,
	})
}

func TestCalibrationTablesAreKeyedByTheirContent(t *testing.T) {
	b := newBook(t)
	const read = "q = quantize(fresh, data, method='minmax', ranges='t.cache')"
	b.run("export(quantize(fresh, data, method='entropy'), 't.cache')\n" + read)
	file, err := os.ReadFile(filepath.Join(b.folder, "t.cache"))
	b.must(err)
	write := func(name, text string) { b.must(os.WriteFile(filepath.Join(b.folder, name), []byte(text), 0o666)) }
	write("copy.cache", string(file))
	if b.run(strings.Replace(read, "t.cache", "copy.cache", 1)); !strings.Contains(b.shown(protocol.KindNote), "a stored result") {
		t.Errorf("for a copy, the notes are %s", b.shown(protocol.KindNote))
	}
	write("t.cache", strings.Replace(string(file), "input:", "data:", 1))
	if b.run(read); !strings.Contains(b.shown(protocol.KindNote), "calibrated input on the images") {
		t.Errorf("for a changed file, the notes are %s", b.shown(protocol.KindNote))
	}
	write("empty.cache", "")
	write("other.cache", "TRT-8601-EntropyCalibration2\n495: 3c010a14\n")
	b.refuses(map[string]string{
		"quantize(fresh, data, ranges='absent.cache')": "absent.cache",
		"quantize(fresh, data, ranges='empty.cache')":  "empty.cache: the calibration table is empty",
		"quantize(fresh, data, ranges='other.cache')":  "the table of another model",
		"export(fresh, 'float.cache')":                 "the ranges of an integer model",
	})
}
