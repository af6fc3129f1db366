package data

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/data/format"
	"pith/backend/internal/download"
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
	// train and test count its images, and outputs its classes.
	train, test, outputs int
	// system is where a package of the operating system puts it.
	system string
	// address is the folder on the web that has the files.
	address string
	files   []download.File
	// embedded, if set, is the folder inside the program that holds it.
	embedded string
}

var fashionClasses = []string{"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"}

// The addresses, sizes and checksums of downloads are those that TensorFlow Datasets records, and for Imagenette
// torchvision's.
var sets = []*set{
	{name: "fashion-mini", embedded: "fashionmini", classes: fashionClasses},
	{
		name: "mnist", classes: format.Numbers(10), train: 60000, test: 10000, outputs: 10,
		labels: []string{
			"65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
			"ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
		},
		address: "https://storage.googleapis.com/cvdf-datasets/mnist/",
		files: []download.File{
			{Name: "train-images-idx3-ubyte.gz", Size: 9912422, Sum: "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"},
			{Name: "train-labels-idx1-ubyte.gz", Size: 28881, Sum: "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"},
			{Name: "t10k-images-idx3-ubyte.gz", Size: 1648877, Sum: "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"},
			{Name: "t10k-labels-idx1-ubyte.gz", Size: 4542, Sum: "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"},
		},
	},
	{
		name: "fashion-mnist", classes: fashionClasses, train: 60000, test: 10000, outputs: 10,
		labels: []string{
			"bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
			"0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
		},
		system:  "/usr/share/datasets/fashion-mnist",
		address: "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
		files: []download.File{
			{Name: "train-images-idx3-ubyte.gz", Size: 26421880, Sum: "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"},
			{Name: "train-labels-idx1-ubyte.gz", Size: 29515, Sum: "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"},
			{Name: "t10k-images-idx3-ubyte.gz", Size: 4422102, Sum: "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"},
			{Name: "t10k-labels-idx1-ubyte.gz", Size: 5148, Sum: "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"},
		},
	},
	{
		name: "cifar10", aliases: []string{"cifar-10-batches-bin", "cifar-10-binary", "cifar-10-binary.tar.gz"},
		mark: "data_batch_1.bin", train: 50000, test: 10000, outputs: 10,
		address: "https://www.cs.toronto.edu/~kriz/",
		files:   []download.File{{Name: "cifar-10-binary.tar.gz", Size: 170052171, Sum: "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"}},
	},
	{
		name: "cifar100", aliases: []string{"cifar-100-binary", "cifar-100-binary.tar.gz"},
		mark: "fine_label_names.txt", train: 50000, test: 10000, outputs: 100,
		address: "https://www.cs.toronto.edu/~kriz/",
		files:   []download.File{{Name: "cifar-100-binary.tar.gz", Size: 168513733, Sum: "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"}},
	},
	{
		name: "svhn", mark: "train_32x32.mat", train: 73257, test: 26032, outputs: 10,
		address: "http://ufldl.stanford.edu/housenumbers/",
		files: []download.File{
			{Name: "train_32x32.mat", Size: 182040794, Sum: "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8"},
			{Name: "test_32x32.mat", Size: 64275384, Sum: "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b"},
		},
	},
	{
		name: "imagenette", train: 9469, test: 3925, outputs: 10,
		aliases: []string{"imagenette2", "imagenette2-320", "imagenette2-160", "imagenette2.tgz", "imagenette2-320.tgz", "imagenette2-160.tgz"},
		address: "https://s3.amazonaws.com/fast-ai-imageclas/",
		files:   []download.File{{Name: "imagenette2-320.tgz", Sum: "3df6f0d01a2c9592104656642f5e78a3"}},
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

func setWithLabels(sum string) *set {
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
