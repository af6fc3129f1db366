package pretrained

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/hub"
	"pith/backend/internal/model"
	"pith/backend/internal/zoo"
)

// repository is a set of files in the manner of the Hugging Face Hub.
type repository struct {
	files []string
	read  func(name string) ([]byte, error)
}

func (l *loader) fromHub(ctx context.Context, source string) (*model.Model, error) {
	source, revision, _ := strings.Cut(source, "@")
	parts := append(strings.SplitN(source, "/", 3), "", "")
	r, err := hub.Open(ctx, strings.TrimSuffix(parts[0]+"/"+parts[1], "/"), revision, l.Hub)
	if err != nil {
		return nil, err
	}
	if revision != r.Commit {
		l.note("hf:%s is read at the commit %s", r.Name, r.Commit)
	}
	return l.fromRepository(repository{r.Files, func(name string) ([]byte, error) { return r.Read(ctx, name) }}, parts[2])
}

// list returns the names in a folder.
func (l *loader) list(folder string) (names []string, err error) {
	if folder, err = l.Resolve(folder); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (l *loader) fromFolder() (*model.Model, error) {
	names, err := l.list(l.Source)
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(names, variable.MatchString):
		return l.fromSnapshot(names)
	case slices.Contains(names, profileName):
		return nil, fmt.Errorf("name one of the snapshots in it: %s", strings.Join(slices.DeleteFunc(names, func(n string) bool { return n == profileName }), ", "))
	}
	return l.fromRepository(repository{names, func(name string) ([]byte, error) { return l.read(filepath.Join(l.Source, name)) }}, "")
}

// decode reads a JSON file that lies beside a model's file or else at the top, and does nothing if there is none.
func (r repository) decode(name, beside string, into any) error {
	for _, name := range []string{path.Join(path.Dir(beside), name), name} {
		if !slices.Contains(r.files, name) {
			continue
		}
		text, err := r.read(name)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, into); err != nil {
			return fmt.Errorf("cannot read %s: %w", name, err)
		}
		break
	}
	return nil
}

// only returns the first of the usual names that the repository has, or else its one file with their extension.
func (r repository) only(usual ...string) string {
	if i := slices.IndexFunc(usual, func(name string) bool { return slices.Contains(r.files, name) }); i >= 0 {
		return usual[i]
	}
	if found := r.with(extension(usual[0])); len(found) == 1 {
		return found[0]
	}
	return ""
}

func (r repository) with(extensions ...string) []string {
	return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(r.files), func(name string) bool { return !slices.Contains(extensions, extension(name)) })))
}

// fromRepository reads one file, or if that is empty the best there is: weights for the zoo keep their batch norms,
// which an ONNX file has mostly lost.
func (l *loader) fromRepository(r repository, file string) (*model.Model, error) {
	var c config
	var p processor
	if err := cmp.Or(r.decode("config.json", file, &c), r.decode("preprocessor_config.json", file, &p)); err != nil {
		return nil, err
	}
	l.stated, l.classes = overlay(p.input(), c.Pretrained.input()), c.classes()
	arch, unknown := c.arch()
	weights, graph := r.only("model.safetensors"), r.only("model.onnx", "onnx/model.onnx")
	if file == "" {
		if file = cmp.Or(graph, weights); cmp.Or(l.Arch, arch) != "" {
			file = cmp.Or(weights, graph)
		}
	}
	switch choices := r.with(".onnx", ".safetensors"); {
	case file == "" && len(choices) > 0:
		return nil, fmt.Errorf("it holds several models; add one to the source, after a slash: %s", strings.Join(choices, ", "))
	case file == "":
		return nil, errors.New("it holds no .safetensors or .onnx file, and Pith opens no pickles; download its weights, and give that file to load_model to see how to convert it")
	case extension(file) == ".safetensors":
		if l.Arch, l.rename = cmp.Or(l.Arch, arch), c.rename; l.Arch == "" && unknown != nil {
			return nil, fmt.Errorf("%w; export the model as ONNX, or if it is one of %s, name that with arch=", unknown, strings.Join(zoo.Names(), ", "))
		}
	}
	if err := checkFormat(file); err != nil {
		return nil, err
	}
	content, err := r.read(file)
	if err != nil {
		return nil, err
	}
	return l.fromFile(file, content, r.read)
}
