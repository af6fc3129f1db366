// Package steps writes the cell for each stage of training and compressing a model. It is compiled into the page.
//
// A step is a template. In it, ${role} stands for a value that the step needs, such as a trained model, and ${+name}
// for a name that is still free. The cells above are read without running them, to find the latest value that can play
// each role. If there is none, the lines that make one are written first.
package steps

import "strings"

// Step is one entry of the menu.
type Step struct {
	Group, Title string
	// Help is one line.
	Help     string
	template string
}

// The lines that are both steps and the prerequisites of others.
const (
	loadData   = `${+data} = load_data("fashion-mini")`
	buildModel = `${+model} = build_model(${arch}, ${data})`
	trainModel = `${+trained} = train(${learner}, ${data}, epochs=${epochs})`
	quantize   = `${+int8} = quantize(${float}, ${data})`
	sparsify   = `${+sparse} = train(sparsify(${float}, "2:4"), ${data}, epochs=2)`
)

// all lists the steps in the order in which they are usually taken.
var all = []Step{
	{"Data", "Load data", "Labelled images: a named set, or a folder of your own.",
		`# Or "mnist", "cifar10", or a folder with a subfolder per class.` + "\n" + loadData + "\n${+data}"},
	{"Data", "Look at the data", "Sample pictures, and the number in each class.", "show(${data})"},
	{"Data", "Preview augmentations", "What training sees when pictures are flipped and shifted.",
		"preview(${data}, augment=[transforms.flip(), transforms.pad_crop(2)])"},

	{"Model", "Build a model", "A well-known architecture with fresh weights, fitted to the data.", buildModel + "\n${+model}"},
	{"Model", "Design a network", "Your own layers, written as a function.", `def ${+network}(x):
    for channels in [16, 32]:
        x = nn.max_pool(nn.relu(nn.batch_norm(nn.conv(x, channels, 3))), 2)
    return nn.dense(x, len(${data}.classes))

${+model} = build_model(${+network}, ${data})
${+model}`},
	{"Model", "Load a model", "From an ONNX or safetensors file, or from Hugging Face.",
		`# Or any .onnx or .safetensors file, or "hf:OWNER/NAME".
${+loaded} = load_model(${file})
${+loaded}`},

	{"Train", "Train", "Learn from the data, and draw the loss and the accuracy.", trainModel},
	{"Train", "Train with a recipe", "Choose the optimizer, the schedule and the augmentations.", `${+trained} = train(
    ${learner},
    ${data},
    epochs=${epochs},
    optimizer=optim.adamw(lr=0.002),
    schedule=schedules.cosine(warmup=0.5),
    augment=[transforms.flip(), transforms.pad_crop(2)],
)`},

	{"Measure", "Evaluate", "The accuracy, and which classes are confused.", "${+scores} = evaluate(${trained}, ${data})\n${+scores}"},
	{"Measure", "Measure speed", "The latency and the images per second on this device.", "benchmark(${trained})"},
	{"Measure", "Profile", "Where the time goes, layer by layer.", "profile(${trained})"},
	{"Measure", "Analyze", "Which layers suffer most from quantizing and pruning.", "analyze(${float}, ${data})"},

	{"Compress", "Prune", "Remove channels to halve the work, then fine-tune.",
		"${+pruned} = train(prune(${float}, ${data}, keep_macs=0.5), ${data}, epochs=3)"},
	{"Compress", "Sparsify", "Zero two of every four weights, then fine-tune.", sparsify},
	{"Compress", "Share weights", "Cluster each layer's weights to 16 values, then fine-tune.",
		"${+clustered} = train(cluster(${float}, 4), ${data}, epochs=2)"},
	{"Compress", "Quantize", "Turn floats into 8-bit integers, with no training.", quantize + "\n${+int8}"},
	{"Compress", "Quantization-aware training", "Train with rounding in the loop, to reach 4-bit weights.",
		"${+aware} = train(fake_quantize(${float}, ${data}, weight_bits=4), ${data}, epochs=2)\n${+int4} = freeze(${+aware})"},
	{"Compress", "Compress automatically", "Search for the smallest model that loses at most a point.",
		"${+small} = compress(${float}, ${data}, max_drop=1, minutes=2)\nprint(${+small}.recipe)"},

	{"Compare", "Compare models", "Accuracy against size and speed, as a table and a chart.", "compare(${models}, data=${data})"},
	{"Compare", "Check the accuracy", "A visible pass or fail, which pith run reports too.",
		`${+drop} = evaluate(${original}, ${data}).top1 - evaluate(${changed}, ${data}).top1
check(${+drop} <= 1, "${changed} loses at most 1 point of accuracy")`},
	{"Compare", "See what changed its answer", "The pictures that a compressed model classes differently.", "changes(${original}, ${changed}, ${data})"},
	{"Compare", "Compare layers", "Two models on one graph, with what differs marked.", "diff(${original}, ${changed})"},

	{"Inspect", "Plot", "Draw columns of a table, here a training history.", `plot(${history}.history, x="epoch", y=["top1", "val_top1"])`},
	{"Inspect", "Histogram of a tensor", "How the values of the first layer's weights are spread.", "hist(${trained}.weights.values()[0])"},
	{"Inspect", "Histograms by layer", "Weights and activations, with the quantizer's ranges.", "histograms(${trained}, ${data})"},
	{"Inspect", "Filters", "The first layer's filters, as pictures.", "filters(${trained})"},
	{"Inspect", "Feature maps", "What the first layer makes of one image.", "feature_maps(${trained}, ${data})"},
	{"Inspect", "Sparsity masks", "Which weights are held at zero.", "masks(${masked})"},

	{"Save", "Export", "Write the model as an ONNX file, to download.", `export(${trained}, "${trained}.onnx")`},
	{"Parameters", "Add a parameter", "A slider for the number of epochs, which later steps use.", `${+epochs} = param("${+epochs}", 10, min=1, max=50)`},
	{"Parameters", "Add a choice", "A menu of architectures, which later steps use.",
		`${+arch} = param("${+arch}", "lenet", choices=["lenet", "resnet20"])`},
}

// Find returns the steps that mention every word of a query. Those that do so in their titles come first.
func Find(query string) []Step {
	mentions := func(text string) bool {
		for word := range strings.FieldsSeq(strings.ToLower(query)) {
			if !strings.Contains(strings.ToLower(text), word) {
				return false
			}
		}
		return true
	}
	var titled, others []Step
	for _, s := range all {
		if mentions(s.Title) {
			titled = append(titled, s)
		} else if mentions(s.Title + " " + s.Group + " " + s.Help + " " + s.template) {
			others = append(others, s)
		}
	}
	return append(titled, others...)
}
