package cells

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/protocol"
)

func TestFolderOfPictures(t *testing.T) {
	b := newBook(t)
	var grey bytes.Buffer
	b.must(png.Encode(&grey, image.NewGray(image.Rect(0, 0, 28, 28))))
	for _, class := range []string{"pets/cat", "pets/dog"} {
		b.must(os.MkdirAll(filepath.Join(b.folder, class), 0o777))
		b.write(class+"/1.png", grey.Bytes())
		b.write(class+"/2.png", grey.Bytes())
	}
	b.write("pets/dog/3.png", grey.Bytes()[:40])
	b.run(`pets = load_data("pets")`)
	const problem = "pets/dog/3.png: skipped: the file ends before the image does"
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, problem) || !strings.Contains(notes, `0 for "cat", 1 for "dog"`) {
		t.Errorf("got the notes %q", notes)
	}
	b.gives(map[string]string{
		"pets.problems[0]":                      problem,
		"pets.shape":                            "(1, 28, 28)",
		`load_data("pets", size=224).shape`:     "(3, 224, 224)",
		`build_model("lenet", pets).classes[1]`: "dog",
	})
	b.refuses(map[string]string{"evaluate(fresh, pets)": `data has the class "cat"`})
}
