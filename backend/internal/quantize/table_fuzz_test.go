package quantize

import (
	"math"
	"testing"
)

func FuzzReadTable(f *testing.F) {
	f.Add([]byte(tableHeader + "\r\ninput: 3c010a14\n(a: b): 0\n"))
	f.Add([]byte("\xef\xbb\xbf" + tableHeader + "\na: 7fc00000\n"))
	f.Add([]byte("\xff\xfeT\x00R\x00T\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		table, err := ReadTable(file)
		if (err == nil) != (len(table) > 0) {
			t.Errorf("got %v, %v", table, err)
		}
		for name, reach := range table {
			if name == "" || !(reach >= 0 && reach <= math.MaxFloat32) {
				t.Errorf("%q has the range %g", name, reach)
			}
		}
	})
}
