package data

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

//go:generate go run ./fashionmini -from /usr/share/datasets/fashion-mnist -to fashionmini

// fashionMini holds a small part of Zalando's Fashion-MNIST, under the licence in fashionmini/LICENSE.
//
//go:embed fashionmini/*.gz
var fashionMini embed.FS

// set is data that users ask for by name.
type set struct {
	name string
	// aliases are the other names of folders and archives that hold it. Case and punctuation do not count.
	aliases []string
	// mark names a file that shows a folder of any name to hold the set. An IDX set is known by labels instead: the
	// checksums of its unpacked files of labels, which also lead to its classes.
	mark    string
	labels  []string
	classes []string
	// train and test count its images.
	train, test int
	// system is where a package of the operating system puts it.
	system string
	// address is the folder on the web that has the files.
	address string
	files   []remoteFile
	// embedded, if set, is the folder inside the program that holds it.
	embedded string
}

var fashionClasses = []string{"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"}

// The addresses, sizes and checksums of downloads are those that TensorFlow Datasets records.
var sets = []*set{
	{name: "fashion-mini", embedded: "fashionmini", classes: fashionClasses},
	{
		name: "mnist", classes: numbers(10), train: 60000, test: 10000,
		labels: []string{
			"65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
			"ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
		},
		address: "https://storage.googleapis.com/cvdf-datasets/mnist/",
		files: []remoteFile{
			{"train-images-idx3-ubyte.gz", 9912422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"},
			{"train-labels-idx1-ubyte.gz", 28881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"},
			{"t10k-images-idx3-ubyte.gz", 1648877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"},
			{"t10k-labels-idx1-ubyte.gz", 4542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"},
		},
	},
	{
		name: "fashion-mnist", classes: fashionClasses, train: 60000, test: 10000,
		labels: []string{
			"bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
			"0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
		},
		system:  "/usr/share/datasets/fashion-mnist",
		address: "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
		files: []remoteFile{
			{"train-images-idx3-ubyte.gz", 26421880, "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"},
			{"train-labels-idx1-ubyte.gz", 29515, "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"},
			{"t10k-images-idx3-ubyte.gz", 4422102, "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"},
			{"t10k-labels-idx1-ubyte.gz", 5148, "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"},
		},
	},
	{
		name: "cifar10", aliases: []string{"cifar-10-batches-bin", "cifar-10-binary", "cifar-10-binary.tar.gz"},
		mark: cifar10.firstTrain, train: 50000, test: 10000,
		address: "https://www.cs.toronto.edu/~kriz/",
		files:   []remoteFile{{"cifar-10-binary.tar.gz", 170052171, "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"}},
	},
	{
		name: "cifar100", aliases: []string{"cifar-100-binary", "cifar-100-binary.tar.gz"},
		mark: cifar100.names, train: 50000, test: 10000,
		address: "https://www.cs.toronto.edu/~kriz/",
		files:   []remoteFile{{"cifar-100-binary.tar.gz", 168513733, "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"}},
	},
}

// Names lists the sets that Load knows by name.
func Names() []string {
	var names []string
	for _, s := range sets {
		names = append(names, s.name)
	}
	return names
}

func setNames() string { return strings.Join(Names(), ", ") }

func firstSet(wanted func(*set) bool) *set {
	if i := slices.IndexFunc(sets, wanted); i >= 0 {
		return sets[i]
	}
	return nil
}

func findSet(name string) *set { return firstSet(func(s *set) bool { return s.name == name }) }

func setWithLabels(labels []int32) *set {
	sum := labelChecksum(labels)
	return firstSet(func(s *set) bool { return slices.Contains(s.labels, sum) })
}

// suggestSet returns the end of a message about a name that is a set's but for its spelling.
func suggestSet(name string) string {
	if s := firstSet(func(s *set) bool { return s.goesBy(name) }); s != nil {
		return fmt.Sprintf("; did you mean %q?", s.name)
	}
	return ""
}

var punctuation = strings.NewReplacer("-", "", "_", "", " ", "")

func (s *set) goesBy(name string) bool {
	same := func(alias string) bool {
		return strings.EqualFold(punctuation.Replace(alias), punctuation.Replace(name))
	}
	return same(s.name) || slices.ContainsFunc(s.aliases, same)
}

// openSet reads a set from the first place that has it: the program, the request's folders, the cache, the system's
// folder, or the web.
func (l *loader) openSet(s *set) (*source, error) {
	if s.embedded != "" {
		return s.openEmbedded()
	}
	for _, root := range l.Folders {
		for _, place := range l.placesOf(s, root) {
			found, err := l.openPath(place)
			if errors.Is(err, errNoFormat) { // such as a folder of notebooks that is named after the set
				continue
			}
			if err != nil {
				return nil, err
			}
			return s.accept(found, place)
		}
	}
	own := l.ownPlaces()
	cache, cacheErr := l.cacheFolder(s)
	for _, place := range []string{cache, s.system} {
		// What is absent, unfinished or damaged here is mended by the download.
		if found, err := own.openPath(place); err == nil && found.train != nil && found.test != nil {
			return s.accept(found, place)
		}
	}
	if err := cmp.Or(l.ctx.Err(), cacheErr); err != nil {
		return nil, err
	}
	if err := own.download(s, cache); err != nil {
		return nil, err
	}
	found, err := own.openPath(cache)
	if err != nil {
		return nil, err
	}
	return s.accept(found, cache)
}

func (s *set) openEmbedded() (*source, error) {
	entries, err := fashionMini.ReadDir(s.embedded)
	if err != nil {
		return nil, err
	}
	f := &folder{path: s.name, read: func(name string) ([]byte, error) { return fs.ReadFile(fashionMini, s.embedded+"/"+name) }}
	for _, entry := range entries {
		f.files = append(f.files, entry.Name())
	}
	found, err := readFolder(f)
	if err != nil {
		return nil, err
	}
	found.classes = s.classes
	return found, nil
}

// placesOf lists the paths that seem to hold the set: those in root that are named after it, and root itself.
func (l *loader) placesOf(s *set, root string) []string {
	f, err := l.list(root)
	if err != nil {
		return nil
	}
	var places []string
	for _, name := range slices.Concat(f.subfolders, f.files) {
		if s.goesBy(name) {
			places = append(places, f.show(name))
		}
	}
	if s.goesBy(filepath.Base(root)) || s.marks(f) {
		places = append(places, root)
	}
	return places
}

// marks reports whether the files of a folder show it to hold the set.
func (s *set) marks(f *folder) bool {
	if s.mark != "" {
		return f.find(s.mark) != ""
	}
	return slices.ContainsFunc(idxPairs(f.files, ""), func(pair idxPair) bool {
		labels, err := readIDXLabels(f, pair.labels)
		return err == nil && setWithLabels(labels) == s
	})
}

// accept checks what a place holds against what the set should be, and says where it is from.
func (s *set) accept(found *source, place string) (*source, error) {
	if found.set != "" && found.set != s.name {
		return nil, fmt.Errorf("%s is named after %s, but holds %s; rename it", place, s.name, found.set)
	}
	if len(found.classes) == len(s.classes) {
		found.classes = s.classes
	}
	note := fmt.Sprintf("%s is read from %s", s.name, place)
	if found.train.Count() != s.train || found.test.Count() != s.test {
		note += fmt.Sprintf(", which has %d training and %d test images where the published set has %d and %d",
			found.train.Count(), found.test.Count(), s.train, s.test)
	}
	found.notes = append(found.notes, note)
	return found, nil
}
